# Grover's detector (Zellers et al. 2019): the generator learns to tell its own text from people's.
#
#   reprlearn imitate generator --input_file more-news.csv --output_dir imitations
#   reprlearn train grover/detector --model_name_or_path generator --data_dir imitations --output_dir detector
#
# The paper's detector also reads the other fields, has a token of its own to classify from, and keeps predicting the
# next token as a second loss. This one reads the body alone, and classifies from its last token.

# Data
task: text-classification
data_dir: imitations  # the output of `reprlearn imitate`

# Model
model_name_or_path: generator  # the output of grover/generator
max_seq_length: 64  # as long as the imitations, so that a longer text is read in windows of the size that was learnt
caveat: >-
  This detector knows only its own generator, at the sampling settings and on the kind of text that it was trained with.
  It may pass any other model's text as human, and take people's text for a machine's. Its verdict is no evidence of who
  wrote a text.

# Training
learning_rate: 5.0e-5
weight_decay: 0.01
warmup_steps: 0.1
per_device_train_batch_size: 16
num_train_epochs: 3
min_steps: 100
