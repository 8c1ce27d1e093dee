# ELMo's bidirectional language model (Peters et al. 2018), sized for a CPU.
#
#   reprlearn train pretrain/elmo-small --output_dir elmo [--data_dir FOLDER]
#   reprlearn train pretrain/elmo-small --train_file books/ --join_lines --output_dir elmo
#   reprlearn train conll2003/bilstm-crf-contextual --contextual_model elmo --output_dir out

# Data
task: bidirectional-lm
dataset_name: wikitext-2
split_sentences: true
block_size: 60

# Model
model_type: elmo
max_vocab_size: 15000  # of the softmax alone
char_kernel_sizes: [1, 2, 3, 4, 5]
char_filter_counts: [16, 32, 64, 64, 80]
num_highway_layers: 1
hidden_size: 256  # 128 in each direction
intermediate_size: 256
num_sampled: 1024
dropout: 0.1

# Training
learning_rate: 4.0e-3
warmup_steps: 0.02
per_device_train_batch_size: 64
num_train_epochs: 5
min_steps: 300
