# A small BiLSTM-CRF on the bundled sample, to see everything work.
#
#   reprlearn train quickstart --output_dir out/quickstart
#
# Under a minute on two cores, with no download. The sample is model-written and model-labelled, and 900 sentences
# are too few for a tagger that you would use.

# Data
dataset_name: sample-ner

# Model
model_type: recurrent
head: crf
embedding_size: 50
char_num_filters: 50
char_kernel_sizes: [2, 4]
hidden_size: 128
dropout: 0.3
rare_word_dropout: 0.7

# Training
learning_rate: 1.0e-2
adam_epsilon: 1.0e-6  # at the stock 1e-8, Adam turns rounding errors in tiny gradients into whole steps
per_device_train_batch_size: 16
num_train_epochs: 20
min_steps: 300
