# Entities and their relations together, on a Hub encoder that is fine-tuned (Yu et al. 2020; Eberts & Ulges 2020).
#
#   reprlearn train conll04/relations --data_dir FOLDER --output_dir out [--bf16]
#   reprlearn train conll04/relations --train_file export.json --output_dir out [--model_name_or_path ENCODER]
#
# It is sized for a CPU. SpERT trains for 20 epochs, and on the validation data too.

task: entity-extraction

# Data
dataset_name: conll04

# Model
model_name_or_path: google-bert/bert-base-cased
classifier_dropout: 0.1

# Training
learning_rate: 8.0e-5
head_learning_rate: 1.0e-3
adam_beta2: 0.98
weight_decay: 0.01
warmup_steps: 0.1
max_tokens_per_batch: 400
num_train_epochs: 8
min_steps: 300
