# Structure compilation (Liang et al. 2008): a CRF labels text, and a softmax at each word learns from it.
#
#   reprlearn train conll2003/bilstm-crf --output_dir crf [--data_dir FOLDER]
#   reprlearn distill conll2003/compiled --teacher crf --unlabeled_file news.txt --dataset_name conll2003 --output_dir out
#
# The student is that of conll2003/bilstm. The paper's teacher and student have hand-made features.

# Data
dataset_name: conll2003

# Model
model_type: recurrent
head: softmax
embedding_size: 100
char_num_filters: 100
char_kernel_sizes: [3, 5]
hidden_size: 400
dropout: 0.3
word_dropout: 0.1
rare_word_dropout: 0.5

# Training
learning_rate: 4.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 500
