# Word vectors from character n-grams, also for unseen words (fastText; Bojanowski et al. 2017).
#
#   reprlearn train vectors/fasttext --train_file TEXT_OR_FOLDER --output_dir out [--test_file SIMILARITIES]
#
# The learning rate and the batch size are not set here, because the CPU kernels and torch each have their own.

# Data
task: word-vectors
lowercase: true
min_count: 5

# Model
model_type: fasttext
embedding_size: 100
window: 5
num_negatives: 5
subsample: 1.0e-4
min_ngram: 3
max_ngram: 6

# Training
num_train_epochs: 5
