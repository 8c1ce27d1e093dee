# A convolutional network that learns without labels, by telling where a patch lay beside another (Doersch et al. 2015).
#
#   reprlearn train cifar10/relative-position --output_dir out [--data_dir FOLDER]
#   reprlearn train cifar10/relative-position --train_file photos/ --image_size 96 --output_dir out
#
# Each image gives eight pairs. At 32 pixels a patch has a side of 10, so use larger images if you have them.

# Data
task: image-pretraining
dataset_name: cifar10
mirror: true

# Model
head: relative_position
normalization: group  # the statistics of patches with one colour would not suit whole images

# Training
learning_rate: 2.0e-3
warmup_steps: 0.05
weight_decay: 0.05
per_device_train_batch_size: 16
num_train_epochs: 3
min_steps: 500
