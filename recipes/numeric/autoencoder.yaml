# An autoencoder of a table's rows or of vectors, for short codes and for finding outliers.
#
#   reprlearn train numeric/autoencoder --train_file table.csv --output_dir out [--latent_type gaussian]

# Data
task: numeric-autoencoding

# Model
hidden_sizes: [128]
latent_size: 8  # give fewer than there are features

# Training
learning_rate: 5.0e-3
warmup_steps: 0.05
per_device_train_batch_size: 32
num_train_epochs: 20
min_steps: 1000
