# Texts and pairs: a small network on the mean of pretrained word vectors.
#
#   reprlearn train ladder/text-vectors --train_file my.csv --output_dir out

task: text-classification

# Model
model_type: dan
word_vectors: sentence-transformers/all-MiniLM-L6-v2  # its input embeddings alone
word_vector_length: 8
freeze_word_vectors: true
word_dropout: 0.1
classifier_dropout: 0.2
classifier_hidden_sizes: [100]

# Training
learning_rate: 3.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 6
min_steps: 500
