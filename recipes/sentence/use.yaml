# Sentence embeddings from in-batch negatives and inference (the universal sentence encoder; Cer et al. 2018).
#
#   reprlearn train sentence/use --output_dir out [--data_dir FOLDER] [--pairs_file PAIRS] [--test_file SCORED_PAIRS ...]
#
# This is the paper's averaging encoder. For another, pass --model_type recurrent, or --model_name_or_path ENCODER with
# --learning_rate 3e-5.

# Data
task: sentence-similarity
dataset_name: snli

# Model
model_type: dan
word_vectors: google-bert/bert-base-uncased  # only its input embeddings
embedding_size: 300  # their principal components
word_dropout: 0.05
pooling: mean
classifier_hidden_sizes: [512]
in_batch_weight: 1

# Training
learning_rate: 1.0e-2
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 128
num_train_epochs: 4
min_steps: 250
early_stopping_patience: 3
