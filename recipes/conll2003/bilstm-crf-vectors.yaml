# Named entities with a BiLSTM-CNN-CRF (Ma & Hovy 2016) that starts from pretrained word vectors.
#
#   reprlearn train conll2003/bilstm-crf-vectors --output_dir out [--data_dir FOLDER] [--word_vectors glove.6B.100d.txt]
#
# `reprlearn recipes` shows the recorded score and cost. The paper starts from GloVe. This recipe takes BERT's input
# embeddings, which are on the Hub; none of BERT's layers is used.

# Data
dataset_name: conll2003
tag_scheme: bioes  # as in the paper

# Model
model_type: recurrent
head: crf
cell: lstm
word_vectors: google-bert/bert-base-uncased  # more whole words than the cased one; the character CNN sees the case
embedding_size: 300  # the principal components of BERT's 768
word_vector_length: 8  # BERT's are near 1, which the character CNN would drown
char_num_filters: 100
char_kernel_sizes: [3, 5]
hidden_size: 400  # 200 in each direction
dropout: 0.4
word_dropout: 0.2
rare_word_dropout: 0.5

# Training
learning_rate: 4.0e-3
adam_epsilon: 1.0e-6  # at the stock 1e-8, Adam turns rounding errors in tiny gradients into whole steps
lr_scheduler_type: linear
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 18
min_steps: 300
