# A dependency parser with biaffine scores on a BiLSTM (Dozat & Manning 2017), with parts of speech learnt jointly.
#
#   reprlearn train ud-ewt/biaffine --data_dir FOLDER --output_dir out
#   reprlearn train ud-ewt/biaffine --train_file my.conllu --output_dir out [--word_vectors FILE]
#
# FOLDER holds the three .conllu files of UD_English-EWT. The recipe suits any language, so it starts from no word
# vectors. It is narrower than the paper's network, and reads characters where that reads given parts of speech.

task: dependency-parsing

# Data
dataset_name: ud-ewt

# Model
model_type: recurrent
embedding_size: 100
char_num_filters: 100
char_kernel_sizes: [3, 5]
hidden_size: 512  # 256 in each direction
num_hidden_layers: 3
dropout: 0.33
word_dropout: 0.25
rare_word_dropout: 0.5
arc_size: 256
relation_size: 64
parser_dropout: 0.33

# Training
learning_rate: 3.0e-3
adam_beta2: 0.95
adam_epsilon: 1.0e-6
max_grad_norm: 5
warmup_steps: 0.03
max_tokens_per_batch: 800
num_train_epochs: 24
min_steps: 1500
