# Tagging: a BiLSTM-CNN-CRF on pretrained word vectors.
#
#   reprlearn train ladder/tagger-bilstm --train_file my.conll --output_dir out

# Model
model_type: recurrent
head: crf
word_vectors: sentence-transformers/all-MiniLM-L6-v2  # its input embeddings alone
word_vector_length: 8
freeze_word_vectors: true
char_num_filters: 50
char_kernel_sizes: [3, 5]
hidden_size: 256
dropout: 0.3
word_dropout: 0.1

# Training
learning_rate: 4.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 400
