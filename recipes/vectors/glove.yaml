# Word vectors fitted to co-occurrence counts (GloVe; Pennington et al. 2014).
#
#   reprlearn train vectors/glove --train_file TEXT_OR_FOLDER --output_dir out [--test_file SIMILARITIES]
#
# The learning rate and the batch size are not set here, because the CPU kernels and torch each have their own.

# Data
task: word-vectors
lowercase: true
min_count: 5

# Model
model_type: glove
embedding_size: 100
window: 5
x_max: 10  # the paper's 100 is for billions of words
alpha: 0.75
# Not in the paper. On ten million words these two make the vectors far better. Set both to 0 for its method.
subsample: 1.0e-4
random_pairs: 1

# Training
num_train_epochs: 5
lr_scheduler_type: constant  # AdaGrad slows down by itself
