# ESIM, in which each text of a pair attends to the other (Chen et al. 2017).
#
#   reprlearn train glue/esim --task_name sst2 --output_dir out [--data_dir FOLDER]
#   reprlearn train glue/esim --train_file my.csv --output_dir out

# Data
task: text-classification
dataset_name: glue

# Model
model_type: recurrent
head: esim
char_num_filters: 0
hidden_size: 300  # 150 in each direction; the paper has 300
dropout: 0.2
classifier_dropout: 0.2
classifier_hidden_sizes: [150]
classifier_activation: tanh

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 300
