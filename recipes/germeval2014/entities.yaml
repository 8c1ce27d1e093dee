# Nested entities by biaffine span scores (Yu et al. 2020) on a BiLSTM over words and characters, in German.
#
#   reprlearn train germeval2014/entities --data_dir FOLDER --output_dir out
#   reprlearn train germeval2014/entities --train_file export.json --output_dir out [--word_vectors FILE]
#
# It needs no download, suits any language and is fast on a CPU. With little data, a Hub encoder does far better.

task: entity-extraction

# Data
dataset_name: germeval2014

# Model
model_type: recurrent
embedding_size: 100
char_num_filters: 150
char_kernel_sizes: [3, 4, 5]
hidden_size: 400
dropout: 0.3
word_dropout: 0.1
rare_word_dropout: 0.5
classifier_dropout: 0.1
span_size: 64

# Training
learning_rate: 4.0e-3
adam_beta2: 0.98
adam_epsilon: 1.0e-6
warmup_steps: 0.02
max_tokens_per_batch: 600
num_train_epochs: 8
min_steps: 600
