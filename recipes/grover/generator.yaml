# Grover's generator (Zellers et al. 2019): a Hub model learns to write any field of a document given the others.
#
#   reprlearn train grover/generator --data_dir bbc --output_dir generator
#   reprlearn train grover/generator --train_file news.csv --field_names topic headline body --output_dir generator
#
# The paper trains from scratch on 120 GB of news. On a CPU, add --block_size 128 --truncation to read only the
# beginning of each document.

# Data
task: field-generation
dataset_name: bbc-news

# Model
model_name_or_path: distilbert/distilgpt2

# Training
learning_rate: 1.0e-4
weight_decay: 0.01
warmup_steps: 0.06
per_device_train_batch_size: 4
num_train_epochs: 1
min_steps: 200  # to learn where a field ends
