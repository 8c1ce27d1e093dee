# Classes or sets of labels from a few examples of each, with a sentence encoder that is tuned on them.
# Texts with the same label come to lie close, as in SetFit (Tunstall et al. 2022), and a linear head is then fitted.
#
#   reprlearn train few-shot/text --train_file my.csv --output_dir out [--class_descriptions classes.json]
#
# The encoder is English. For other languages, name sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2.

task: text-classification

# Data
validation_fraction: 0  # every example is needed; --cross_validation 5 estimates the score
names_as_examples: true

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
head: pooled
pooling: mean
unit_vectors: true
classifier_hidden_sizes: []  # also on an encoder of ours that was trained under a deeper head

# Training
contrastive: true
learning_rate: 5.0e-5
warmup_steps: 0.1
per_device_train_batch_size: 16
num_train_epochs: 4
min_steps: 40
eval_strategy: "no"  # each evaluation and checkpoint needs a fit of the head
save_steps: 500
