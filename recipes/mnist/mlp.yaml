# A feed-forward network (Rumelhart et al. 1986) that tells the classes of images.
#
#   reprlearn train mnist/mlp --output_dir out [--data_dir FOLDER]
#   reprlearn train mnist/mlp --train_file images.npy --train_labels_file labels.txt --output_dir out
#
# With --hidden_sizes [] it is logistic regression.

# Data
task: numeric-classification
dataset_name: mnist
noise_std: 0.3
mask_probability: 0.2

# Model
feature_scaling: unit
hidden_sizes: [512, 256]
dropout: 0.2

# Training
learning_rate: 2.0e-3
warmup_steps: 0.05
weight_decay: 0.05
per_device_train_batch_size: 100
num_train_epochs: 30
min_steps: 500
