# More language modelling for a Hub model that writes text, such as GPT-2, on your domain.
#
#   reprlearn train pretrain/continue-causal --train_file notes/ --output_dir adapted [--model_name_or_path MODEL]

# Data
task: text-generation
block_size: 256

# Model
model_name_or_path: distilbert/distilgpt2

# Training
learning_rate: 5.0e-5
weight_decay: 0.01
warmup_steps: 0.06
per_device_train_batch_size: 4
num_train_epochs: 3
