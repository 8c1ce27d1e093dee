# ELMo (Peters et al. 2018) at full size, for 3 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 3 -m hf_reprlearn train pretrain/elmo-paper --train_file FOLDER --output_dir elmo
#
# The paper reads the One Billion Word Benchmark, which has a tokenised sentence a line. It trains on blocks of 20 words
# with a carried state, where this takes each sentence alone.

# Data
task: bidirectional-lm
is_split_into_words: true
validation_fraction: 0.0005

# Model
model_type: elmo
min_count: 3
max_vocab_size: 793471
hidden_size: 1024
intermediate_size: 4096
num_sampled: 8192

# Training
optim: adagrad
learning_rate: 0.2
lr_scheduler_type: constant
max_grad_norm: 0.5  # the paper's 10 is for the loss of 20 words
per_device_train_batch_size: 100  # sentences, which make about its 128 blocks
num_train_epochs: 10
eval_steps: 10000
