# More masked language modelling for a Hub encoder, such as BERT or RoBERTa, on your domain (Gururangan et al. 2020).
#
#   reprlearn train pretrain/continue-masked --train_file notes/ --output_dir adapted [--model_name_or_path MODEL]

# Data
task: fill-mask
block_size: 128

# Model
model_name_or_path: distilbert/distilbert-base-uncased

# Training
learning_rate: 5.0e-5
weight_decay: 0.01
warmup_steps: 0.06
per_device_train_batch_size: 16
num_train_epochs: 3
