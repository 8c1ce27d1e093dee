# Texts and pairs: a BiLSTM with max pooling on pretrained word vectors.
#
#   reprlearn train ladder/text-bilstm --train_file my.csv --output_dir out

task: text-classification

# Model
model_type: recurrent
word_vectors: sentence-transformers/all-MiniLM-L6-v2  # its input embeddings alone
word_vector_length: 8
freeze_word_vectors: true
char_num_filters: 0
hidden_size: 256
dropout: 0  # each text of a pair would get its own mask, and so differ even from itself
word_dropout: 0.05
classifier_dropout: 0.2
pooling: max
classifier_hidden_sizes: [128]

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 5
min_steps: 300
