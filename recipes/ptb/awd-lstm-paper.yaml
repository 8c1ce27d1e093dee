# The shape of the AWD-LSTM (Merity et al. 2018) on the Penn Treebank, for a GPU. Not run in full.
#
#   reprlearn train ptb/awd-lstm-paper --data_dir FOLDER --output_dir out
#
# The paper's last layer is 400 wide, where this projects to that width. It has a rate of dropout for each place,
# penalties on the activations, and blocks of random length. A moving average stands in for its averaged SGD.

# Data
task: text-generation
dataset_name: ptb
is_split_into_words: true
block_size: 70

# Model
model_type: recurrent
min_count: 1
embedding_size: 400
hidden_size: 1150
num_hidden_layers: 3
dropout: 0.4
weight_dropout: 0.5
word_dropout: 0
rare_word_dropout: 0

# Training
optim: sgd
learning_rate: 30
lr_scheduler_type: constant
max_grad_norm: 0.25
ema_decay: 0.9999
per_device_train_batch_size: 40
num_train_epochs: 750
