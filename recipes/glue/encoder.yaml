# Any Hub encoder under its stock head, by default DistilBERT (Sanh et al. 2019).
#
#   reprlearn train glue/encoder --task_name sst2 --output_dir out [--data_dir FOLDER]
#   reprlearn train glue/encoder --train_file my.csv --output_dir out

# Data
task: text-classification
dataset_name: glue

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
