# The relation between two given entities (Hendrickx et al. 2010), on a Hub encoder that is fine-tuned.
#
#   reprlearn train semeval2010/relations --data_dir FOLDER --output_dir out [--bf16]
#   reprlearn train semeval2010/relations --train_file export.json --output_dir out [--model_name_or_path ENCODER]
#
# The encoder reads the text without marks, so one pass serves all pairs. R-BERT reads it again for each, with marks.

task: entity-extraction

# Data
dataset_name: semeval2010-task8
given_entities: true
split_into: none  # a few examples have two sentences

# Model
model_name_or_path: distilbert/distilbert-base-uncased
classifier_dropout: 0.1

# Training
learning_rate: 8.0e-5
head_learning_rate: 1.5e-3
adam_beta2: 0.98
weight_decay: 0.01
warmup_steps: 0.06
max_tokens_per_batch: 600
num_train_epochs: 3
min_steps: 300
