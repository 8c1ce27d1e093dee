# An LSTM language model over bytes (Graves 2013), sized for a CPU. It is scored in bits for each character.
#
#   reprlearn train ptb/char-lstm --data_dir FOLDER --output_dir out
#   reprlearn train ptb/char-lstm --train_file books/ --output_dir out

# Data
task: text-generation
dataset_name: ptb
block_size: 100

# Model
model_type: recurrent
subwords: true
max_vocab_size: 259  # the bytes and three special tokens
embedding_size: 32
hidden_size: 384
num_hidden_layers: 1
tie_word_embeddings: false
dropout: 0
word_dropout: 0
rare_word_dropout: 0

# Training
learning_rate: 8.0e-3
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 3
min_steps: 300
