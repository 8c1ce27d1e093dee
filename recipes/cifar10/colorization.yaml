# A convolutional network that learns without labels, by telling the colours of a grey image (Zhang et al. 2016).
#
#   reprlearn train cifar10/colorization --output_dir out [--data_dir FOLDER]
#   reprlearn train cifar10/colorization --train_file photos/ --output_dir out

# Data
task: image-pretraining
dataset_name: cifar10
max_shift: 0.0625
mirror: true

# Model
head: colorization
normalization: batch

# Training
learning_rate: 3.0e-3
warmup_steps: 0.05
weight_decay: 0.05
per_device_train_batch_size: 64
num_train_epochs: 10
min_steps: 500
