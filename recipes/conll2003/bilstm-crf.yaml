# Named entities with a BiLSTM-CNN-CRF (Ma & Hovy 2016), without pretrained vectors.
#
#   reprlearn train conll2003/bilstm-crf --output_dir out [--data_dir FOLDER]
#
# `reprlearn recipes` shows the recorded score and cost. The paper starts from GloVe and uses SGD for 50 epochs.

# Data
dataset_name: conll2003

# Model
model_type: recurrent
head: crf
cell: lstm
embedding_size: 100
char_num_filters: 100
char_kernel_sizes: [3, 5]  # with no pretrained vectors, spelling is all there is to know about a new word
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
num_train_epochs: 14
min_steps: 300
early_stopping_patience: 5
