# Universal parts of speech with a BiLSTM over words and characters (Plank et al. 2016), on English web text.
#
#   reprlearn train ud-ewt/bilstm --data_dir FOLDER --output_dir out
#
# `reprlearn recipes` shows the recorded score and cost. FOLDER holds the three .conllu files of UD_English-EWT. The
# paper reads characters with an LSTM, where this uses a CNN.

# Data
dataset_name: ud-ewt

# Model
model_type: recurrent
head: softmax
cell: lstm
embedding_size: 100
char_num_filters: 100
char_kernel_sizes: [3, 5]
hidden_size: 400  # 200 in each direction
dropout: 0.4
word_dropout: 0.1
rare_word_dropout: 0.5

# Training
learning_rate: 4.0e-3
adam_epsilon: 1.0e-6  # at the stock 1e-8, Adam turns rounding errors in tiny gradients into whole steps
lr_scheduler_type: linear
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 12
min_steps: 300
early_stopping_patience: 5
