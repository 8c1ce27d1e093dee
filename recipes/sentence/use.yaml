# Sentence embeddings from in-batch negatives and inference (the universal sentence encoder; Cer et al. 2018).
#
#   reprlearn train sentence/use --output_dir out [--data_dir FOLDER] [--pairs_file PAIRS] [--test_file SCORED_PAIRS ...]
#
# This is the paper's averaging encoder. For another, pass --model_type recurrent, or --model_name_or_path ENCODER with
# --learning_rate 3e-5.
#
# Pairs of several kinds of text matter more than any setting. The recorded run has those of examples/sentence_data.py.

# Data
task: sentence-similarity
dataset_name: snli

# Model
model_type: dan
word_vectors: google-bert/bert-base-uncased  # only its input embeddings
embedding_size: 300  # their principal components
center_word_vectors: false  # which would make frequent words outweigh the others in a mean
word_dropout: 0.05
pooling: mean
classifier_hidden_sizes: [512]
in_batch_weight: 1
in_batch_scale: 30

# Training
learning_rate: 1.0e-2
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 256
num_train_epochs: 3
min_steps: 250
load_best_model_at_end: false  # the validation loss rises as the classifier overfits, while the vectors still improve
