# Names in Chinese social media, with a BiLSTM-CRF over characters and their bigrams (Peng & Dredze 2015).
#
#   reprlearn train weibo/ner --data_dir FOLDER --output_dir out
#   reprlearn train weibo/ner --train_file my.conll --output_dir out
#
# It is weibo/joint without the segmenter.

# Data
dataset_name: weibo
split_characters: true
tag_scheme: bioes

# Model
model_type: recurrent
normalize_digits: false
word_vectors: google-bert/bert-base-chinese  # its input embeddings alone
embedding_size: 200
word_vector_length: 6
char_num_filters: 0
bigram_embedding_size: 16
num_bigram_buckets: 65536
hidden_size: 200
dropout: 0.4

# Training
learning_rate: 6.0e-3
warmup_steps: 0.03
per_device_train_batch_size: 16
num_train_epochs: 15
min_steps: 300
