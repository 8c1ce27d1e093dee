# A convolutional network that tells the classes of images, from scratch or from an encoder that a pretext task trained.
#
#   reprlearn train cifar10/classify --output_dir out [--data_dir FOLDER] [--model_name_or_path ENCODER]
#   reprlearn train cifar10/classify --train_file labelled/ --model_name_or_path ENCODER --output_dir out
#
# For letters, digits and anything else that a mirror changes, pass --mirror false.

# Data
task: image-classification
dataset_name: cifar10
max_shift: 0.125
mirror: true

# Model
normalization: batch

# Training
learning_rate: 2.0e-3
warmup_steps: 0.1
weight_decay: 0.05
per_device_train_batch_size: 50
num_train_epochs: 30
min_steps: 1000
