# A variational autoencoder of sentences (Bowman et al. 2016), with remedies against posterior collapse.
#
#   reprlearn train ptb/vae --data_dir FOLDER --output_dir out
#   reprlearn train ptb/vae --train_file lines.txt --subwords --max_vocab_size 4000 --output_dir out

# Data
task: text-autoencoding
dataset_name: ptb
is_split_into_words: true

# Model
model_type: seq2seq
min_count: 1
embedding_size: 256
hidden_size: 256
latent_type: gaussian
latent_size: 16
dropout: 0.2

# Against collapse
kl_annealing: linear
kl_annealing_share: 0.2
free_bits: 0.35

# Training
num_sampled: 1024  # the whole softmax would take two thirds of a step
unigram_bias: true
learning_rate: 4.0e-3
weight_decay: 0.05
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 6
min_steps: 500
