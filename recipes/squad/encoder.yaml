# Question answering with any Hub encoder under its stock head, by default the small MiniLM (Wang et al. 2020).
#
#   reprlearn train squad/encoder --output_dir out [--data_dir FOLDER] [--dataset_name squad_v2]
#   reprlearn train squad/encoder --train_file my.jsonl --output_dir out

# Data
task: question-answering
dataset_name: squad

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
max_seq_length: 384
attention_dropout: 0  # which lets a CPU use fused attention

# Training
learning_rate: 1.0e-4
warmup_steps: 0.1
weight_decay: 0.01
per_device_train_batch_size: 16
num_train_epochs: 2
min_steps: 100
