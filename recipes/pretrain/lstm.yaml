# An LSTM language model of general text (Merity et al. 2018), sized for a CPU.
#
#   reprlearn train pretrain/lstm --output_dir lm [--data_dir FOLDER]
#   reprlearn train pretrain/lstm --train_file books/ --output_dir lm
#
# It reads subwords, so no word of a later task is unknown to it. ulmfit/adapt can take it from here,
# but from ten million words or fewer, ulmfit/pretrain is the better start for a classifier.

# Data
task: text-generation
dataset_name: wikitext-2
block_size: 64

# Model
model_type: recurrent
subwords: true
lowercase: true
max_vocab_size: 8000
embedding_size: 256
hidden_size: 256
num_hidden_layers: 2
dropout: 0.1
word_dropout: 0
rare_word_dropout: 0
unigram_bias: true

# Training
learning_rate: 5.0e-3
weight_decay: 0.01
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 2
min_steps: 300
