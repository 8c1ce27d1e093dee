# Adapts a Hub encoder's sentence vectors to your unlabelled text, as a denoising autoencoder (Wang et al. 2021).
#
#   reprlearn train sentence/tsdae --train_file sentences.txt --output_dir out
#   reprlearn embed out "A sentence of my domain."

# Data
task: text-autoencoding
delete_probability: 0.6
block_size: 64

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
pooling: mean
latent_size: null  # the code is the pooled vector itself

# Training
learning_rate: 3.0e-5
head_learning_rate: 1.0e-3  # the decoder is new
warmup_steps: 0.1
per_device_train_batch_size: 16
num_train_epochs: 1
min_steps: 100
