# Question answering with a BiDAF (Seo et al. 2017) that is sized for a CPU and for little data.
#
#   reprlearn train squad/bidaf --output_dir out [--data_dir FOLDER] [--dataset_name squad_v2]
#   reprlearn train squad/bidaf --train_file my.jsonl --output_dir out

# Data
task: question-answering
dataset_name: squad

# Model
model_type: bidaf
word_vectors: google-bert/bert-base-uncased  # only its input embeddings
embedding_size: 100  # their principal components
word_vector_length: 6
freeze_word_vectors: true
char_num_filters: 50
char_embedding_size: 16
hidden_size: 128  # 64 in each direction; the paper has 100
exact_match_feature: true
dropout: 0.2
classifier_dropout: 0.2
max_seq_length: 384

# Training
learning_rate: 3.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 300
ema_decay: 0.995
