# A word-level LSTM language model (Zaremba et al. 2014) with tied weights and weight dropout, sized for a CPU.
#
#   reprlearn train ptb/lstm --data_dir FOLDER --output_dir out
#   reprlearn train ptb/lstm --train_file books/ --is_split_into_words false --num_sampled 2048 --output_dir out

# Data
task: text-generation
dataset_name: ptb
is_split_into_words: true
block_size: 35  # how far a gradient goes back; the state is carried on

# Model
model_type: recurrent
min_count: 1
embedding_size: 256
hidden_size: 256
num_hidden_layers: 1
dropout: 0.2
weight_dropout: 0.2
word_dropout: 0
rare_word_dropout: 0

# Training
learning_rate: 5.0e-3
weight_decay: 0.05
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 300
