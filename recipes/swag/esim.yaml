# Choosing how a scene goes on, with ESIM, as in SWAG's paper (Zellers et al. 2018).
#
#   reprlearn train swag/esim --output_dir out [--data_dir FOLDER]

# Data
task: multiple-choice
dataset_name: swag

# Model
model_type: recurrent
head: esim
char_num_filters: 0
hidden_size: 300  # 150 in each direction; the paper has 300
dropout: 0.2
classifier_dropout: 0.2
classifier_hidden_sizes: [150]
classifier_activation: tanh

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 16
num_train_epochs: 5
min_steps: 300
early_stopping_patience: 3
