# A variational autoencoder (Kingma & Welling 2014) of images whose pixels are drawn as black or white.
#
#   reprlearn train mnist/vae --output_dir out [--data_dir FOLDER]
#   reprlearn train mnist/vae --train_file images.npy --output_dir out

# Data
task: numeric-autoencoding
dataset_name: mnist

# Model
feature_scaling: unit
hidden_sizes: [512]
latent_type: gaussian
latent_size: 20
binarize: true
reconstruction_loss: cross_entropy

# Training
learning_rate: 3.0e-3
warmup_steps: 0.05
per_device_train_batch_size: 50
num_train_epochs: 30
min_steps: 500
