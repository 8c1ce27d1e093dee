# Inference on SICK with a siamese BiLSTM (Conneau et al. 2017).
#
#   reprlearn train sick/siamese --output_dir out --data_dir FOLDER [--task_name relatedness]

# Data
task: text-classification
dataset_name: sick

# Model
model_type: recurrent
word_vectors: google-bert/bert-base-uncased  # only its input embeddings
embedding_size: 300  # their principal components
word_vector_length: 8
freeze_word_vectors: true
char_num_filters: 0
hidden_size: 600  # 300 in each direction
dropout: 0  # each text would get its own mask, and so differ even from itself
word_dropout: 0
pooling: max
pair_features: [difference, product]
classifier_hidden_sizes: [150]

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 300
early_stopping_patience: 5
