# Inference on SNLI with ESIM (Chen et al. 2017).
#
#   reprlearn train snli/esim --output_dir out [--data_dir FOLDER]

# Data
task: text-classification
dataset_name: snli

# Model
model_type: recurrent
word_vectors: google-bert/bert-base-uncased  # only its input embeddings
embedding_size: 300  # their principal components
word_vector_length: 8
head: esim
char_num_filters: 0
hidden_size: 300  # 150 in each direction; the paper has 300
dropout: 0.2
classifier_dropout: 0.2
classifier_hidden_sizes: [150]
classifier_activation: tanh

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 300
early_stopping_patience: 3
