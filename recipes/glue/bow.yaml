# Logistic regression on the words and word pairs of a text (Wang & Manning 2012).
#
#   reprlearn train glue/bow --task_name sst2 --output_dir out [--data_dir FOLDER]
#   reprlearn train glue/bow --train_file my.csv --output_dir out

# Data
task: text-classification
dataset_name: glue

# Model
model_type: bow
word_ngrams: 2
# l2_penalty follows from the number of examples, and equals scikit-learn's C = 1.

# Training
learning_rate: 2.0e-2
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 64
num_train_epochs: 6
min_steps: 300
