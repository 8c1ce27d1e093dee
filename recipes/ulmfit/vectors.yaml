# Word vectors for ulmfit/pretrain to start from: CBOW (Mikolov et al. 2013), on general text and the task's own.
#
#   reprlearn train ulmfit/vectors --train_file text/ --join_lines --output_dir vectors
#
# The paper has no such step. But a language model that has read only ten million words knows which words can take each
# other's place, such as "good" and "bad", and little of what they mean. A wide window learns that from the same text.

# Data
task: word-vectors
lowercase: true
min_count: 3

# Model
model_type: cbow
embedding_size: 128
window: 8
num_negatives: 5
subsample: 1.0e-4

# Training
num_train_epochs: 5
