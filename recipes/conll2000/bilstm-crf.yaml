# Phrase chunks with a BiLSTM-CNN-CRF (Huang et al. 2015; Ma & Hovy 2016), from words alone.
#
#   reprlearn train conll2000/bilstm-crf --output_dir out [--data_dir FOLDER]
#
# `reprlearn recipes` shows the recorded score and cost. The part-of-speech column is not read, and there are no
# pretrained vectors. The corpus has no validation split, so a slice of the training data is held out.

# Data
dataset_name: conll2000
validation_fraction: 0.05
tag_scheme: bioes  # nearly every word is in a chunk, so marking where each ends says a lot

# Model
model_type: recurrent
head: crf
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
