# A recurrent autoencoder (Dai & Le 2015), which writes a sentence again from one vector.
#
#   reprlearn train ptb/autoencoder --data_dir FOLDER --output_dir out
#   reprlearn train ptb/autoencoder --train_file lines.txt --subwords --max_vocab_size 4000 --output_dir out

# Data
task: text-autoencoding
dataset_name: ptb
is_split_into_words: true

# Model
model_type: seq2seq
min_count: 1
embedding_size: 128
hidden_size: 512
cell: gru
bidirectional: false
reverse_source: true
pooling: first  # the state after the first word, which is read last
latent_size: null  # the code is that state itself
dropout: 0
start_as_copier: true  # from random weights it learns the training text by heart sooner than it learns to copy

# Training
num_sampled: 512  # the whole softmax would take most of a step
unigram_bias: true
learning_rate: 4.0e-4  # a higher rate undoes that start
embedding_learning_rate: 6.0e-3
warmup_steps: 0.03
per_device_train_batch_size: 48
num_train_epochs: 2
min_steps: 500
