# A feed-forward network on the mean of the word vectors (the deep averaging network; Iyyer et al. 2015).
#
#   reprlearn train glue/dan --task_name sst2 --output_dir out [--data_dir FOLDER]
#   reprlearn train glue/dan --train_file my.csv --output_dir out

# Data
task: text-classification
dataset_name: glue

# Model
model_type: dan
embedding_size: 100
word_dropout: 0.3
classifier_dropout: 0.3
classifier_hidden_sizes: [100, 100]

# Training
learning_rate: 4.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 3
min_steps: 1000
