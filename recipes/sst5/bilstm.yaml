# Five grades of sentiment with a BiLSTM.
#
#   reprlearn train sst5/bilstm --output_dir out [--data_dir FOLDER]

# Data
task: text-classification
dataset_name: sst5

# Model
model_type: recurrent
word_vectors: google-bert/bert-base-uncased  # only its input embeddings
embedding_size: 300  # their principal components
word_vector_length: 8
char_num_filters: 0
hidden_size: 300  # 150 in each direction
dropout: 0.5
word_dropout: 0.1
pooling: max

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 6
min_steps: 300
early_stopping_patience: 3
