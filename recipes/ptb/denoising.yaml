# A denoising autoencoder (Hill et al. 2016), which restores a sentence whose words were changed and moved.
#
#   reprlearn train ptb/denoising --data_dir FOLDER --output_dir out
#   reprlearn train ptb/denoising --train_file lines.txt --subwords --max_vocab_size 4000 --output_dir out

# Data
task: text-autoencoding
dataset_name: ptb
is_split_into_words: true
delete_probability: 0.04  # less than is scored: more noise would need a longer run
insert_probability: 0.04
substitute_probability: 0.04
shuffle_distance: 1

# Model
model_type: seq2seq
min_count: 1
embedding_size: 256
hidden_size: 256
cell: gru
pooling: last  # which keeps the order of the words better than the maximum
latent_size: null  # the code is that state itself
dropout: 0

# Training
num_sampled: 512  # the whole softmax would take two thirds of a step
unigram_bias: true
learning_rate: 3.0e-3
warmup_steps: 0.03
per_device_train_batch_size: 32
num_train_epochs: 4
min_steps: 500
