# Choosing how a scene goes on, with any Hub encoder under its stock head.
#
#   reprlearn train swag/encoder --output_dir out [--data_dir FOLDER]

# Data
task: multiple-choice
dataset_name: swag

# Model
model_name_or_path: distilbert/distilbert-base-uncased
max_seq_length: 128

# Training
learning_rate: 5.0e-5
warmup_steps: 0.1
weight_decay: 0.01
per_device_train_batch_size: 16
num_train_epochs: 3
min_steps: 100
