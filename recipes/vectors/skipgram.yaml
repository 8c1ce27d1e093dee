# Word vectors by skip-gram with negative sampling (Mikolov et al. 2013).
#
#   reprlearn train vectors/skipgram --train_file TEXT_OR_FOLDER --output_dir out [--test_file SIMILARITIES]
#
# The learning rate and the batch size are not set here, because the CPU kernels and torch each have their own.

# Data
task: word-vectors
lowercase: true
min_count: 5

# Model
model_type: skipgram
embedding_size: 100
window: 5
num_negatives: 5
subsample: 3.0e-4

# Training
num_train_epochs: 5
