# A feed-forward network that tells the classes of a table's rows, or of the vectors that `reprlearn embed` gives.
#
#   reprlearn train numeric/mlp --train_file table.csv --output_dir out
#   reprlearn train numeric/mlp --train_file vectors.npy --train_labels_file labels.txt --output_dir out
#
# With --hidden_sizes [] it is logistic regression.

# Data
task: numeric-classification

# Model
hidden_sizes: [128]
dropout: 0.2

# Training
learning_rate: 1.0e-2
warmup_steps: 0.05
weight_decay: 0.01
per_device_train_batch_size: 32
num_train_epochs: 10
min_steps: 500
