# Sentence embeddings from unlabelled text, by a denoising autoencoder (TSDAE; Wang et al. 2021).
#
#   reprlearn train sentence/tsdae --train_file sentences.txt --output_dir out
#   reprlearn embed out "A sentence of my domain."
#
# Start from a masked language model, and not from one that was already trained on pairs of sentences. The paper has
# google-bert/bert-base-uncased, which takes twice as long, and 100,000 steps.

# Data
task: text-autoencoding
delete_probability: 0.6
block_size: 64

# Model
model_name_or_path: distilbert/distilbert-base-uncased
pooling: mean  # the paper takes the first token, whose vector starts far worse
latent_size: null  # the code is the pooled vector itself
tied_decoder: true

# Training
learning_rate: 3.0e-5
lr_scheduler_type: constant
per_device_train_batch_size: 8
num_train_epochs: 1
min_steps: 500
