# Texts and pairs: a linear head on the mean vector of a frozen Hub encoder.
#
#   reprlearn train ladder/text-frozen --train_file my.csv --output_dir out

task: text-classification

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
freeze_encoder: true
head: pooled
pooling: mean
unit_vectors: true
classifier_hidden_sizes: []  # also on an encoder of ours that was trained under a deeper head

# Training. A new head is fitted to convergence. These are for one that is trained further, or for a very large corpus.
learning_rate: 1.5e-2
warmup_steps: 0.05
per_device_train_batch_size: 16
num_train_epochs: 2
min_steps: 200
