# Texts and pairs: logistic regression on words and word pairs.
#
#   reprlearn train ladder/text-words --train_file my.csv --output_dir out

task: text-classification

# Model
model_type: bow
word_ngrams: 2

# Training
learning_rate: 2.0e-2
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 64
num_train_epochs: 6
min_steps: 300
