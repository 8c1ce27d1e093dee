# A convolutional network that learns without labels, by telling how an image was rotated (Gidaris et al. 2018).
#
#   reprlearn train cifar10/rotation --output_dir out [--data_dir FOLDER]
#   reprlearn train cifar10/rotation --train_file photos/ --output_dir out
#
# Each image is shown in all four rotations, so a batch is four times as large as it says.

# Data
task: image-pretraining
dataset_name: cifar10
max_shift: 0.0625
mirror: true

# Model
head: rotation
normalization: batch

# Training
learning_rate: 3.0e-3
warmup_steps: 0.05
weight_decay: 0.05
per_device_train_batch_size: 32
num_train_epochs: 16
min_steps: 500
