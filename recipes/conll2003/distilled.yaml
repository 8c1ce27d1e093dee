# A BiLSTM-CNN-CRF that learns named entities from BERT's predictions (Hinton et al. 2015).
#
#   reprlearn distill conll2003/distilled --unlabeled_file news.txt --output_dir out [--data_dir FOLDER]
#   reprlearn distill conll2003/distilled --teacher MODEL --unlabeled_file text/ --output_dir out
#
# The recorded run has 80,000 sentences from examples/news_sentences.py, and `--labelled_copies 3` to go with so many.
# With `reprlearn train` and `--teacher null`, the same student learns from the gold labels alone.

# Data
dataset_name: conll2003
tag_scheme: bioes

# Teaching
teacher: dslim/bert-base-NER

# Model
model_type: recurrent
head: crf
word_vectors: google-bert/bert-base-uncased  # its input embeddings alone
embedding_size: 200
word_vector_length: 7
max_vocab_size: 50000  # with the vectors' own words, the model stays under 50 MB
char_num_filters: 100
char_kernel_sizes: [3, 5]
hidden_size: 400
dropout: 0.2
word_dropout: 0.15
rare_word_dropout: 0.5

# Training
learning_rate: 4.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 64  # each step updates the whole table of words
num_train_epochs: 6
min_steps: 2200
