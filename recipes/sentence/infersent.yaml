# Sentence embeddings from a BiLSTM that learns inference (InferSent; Conneau et al. 2017).
#
#   reprlearn train sentence/infersent --output_dir out [--data_dir FOLDER] [--test_file SCORED_PAIRS ...]

# Data
task: sentence-similarity
dataset_name: snli

# Model
model_type: recurrent
word_vectors: google-bert/bert-base-uncased  # only its input embeddings
embedding_size: 300  # their principal components
word_vector_length: 8
char_num_filters: 0
hidden_size: 1024  # the paper has 4,096
dropout: 0.1
pooling: max
pair_features: [concat, difference, product]
classifier_hidden_sizes: [512]

# Training
learning_rate: 1.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 64
num_train_epochs: 3
min_steps: 300
early_stopping_patience: 3
