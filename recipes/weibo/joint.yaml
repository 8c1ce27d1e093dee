# Chinese words and names, with two CRFs on one BiLSTM over characters and their bigrams (Peng & Dredze 2016).
#
#   reprlearn train weibo/joint --data_dir FOLDER --output_dir out
#
# Both tasks read the revised Weibo files, whose position digits are the output of a segmenter. The paper takes
# segmented news. For that, give the task `words` a train_file of its own.

# Data
dataset_name: weibo
split_characters: true
tasks:
  - name: entities
    tag_scheme: bioes
  - name: words
    segmentation: true
    weight: 0.3  # the paper's lambda
task_sampling: uniform  # the paper draws as many segmented sentences as there are tagged ones

# Model
model_type: recurrent
word_vectors: google-bert/bert-base-chinese  # its input embeddings alone
embedding_size: 200
word_vector_length: 6
char_num_filters: 0
bigram_embedding_size: 16
num_bigram_buckets: 65536
hidden_size: 200
dropout: 0.4

# Training
metric_for_best_model: entities_f1
learning_rate: 6.0e-3
warmup_steps: 0.03
per_device_train_batch_size: 16
num_train_epochs: 15
min_steps: 300
