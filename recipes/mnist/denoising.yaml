# A denoising autoencoder (Vincent et al. 2010), which learns to restore images that noise has hit.
#
#   reprlearn train mnist/denoising --output_dir out [--data_dir FOLDER]
#   reprlearn train mnist/denoising --train_file images.npy --output_dir out

# Data
task: numeric-autoencoding
dataset_name: mnist
mask_probability: 0.25

# Model
feature_scaling: unit
hidden_sizes: [512]
latent_size: 32
reconstruction_loss: cross_entropy

# Training
learning_rate: 3.0e-3
warmup_steps: 0.05
per_device_train_batch_size: 50
num_train_epochs: 30
min_steps: 500
