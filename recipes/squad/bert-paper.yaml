# BERT-base on SQuAD 1.1 with the settings of Devlin et al. 2019, for a GPU. Not run.
#
#   reprlearn train squad/bert-paper --output_dir out [--bf16]

# Data
task: question-answering
dataset_name: squad

# Model
model_name_or_path: google-bert/bert-base-uncased
max_seq_length: 384

# Training
learning_rate: 5.0e-5
warmup_steps: 0.1
weight_decay: 0.01
per_device_train_batch_size: 32
num_train_epochs: 3
