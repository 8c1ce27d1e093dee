# A BiLSTM with max pooling. On pairs it is siamese (Conneau et al. 2017).
#
#   reprlearn train glue/bilstm --task_name sst2 --output_dir out [--data_dir FOLDER]
#   reprlearn train glue/bilstm --train_file my.csv --output_dir out

# Data
task: text-classification
dataset_name: glue

# Model
model_type: recurrent
char_num_filters: 0
hidden_size: 300  # 150 in each direction
dropout: 0  # each text of a pair would get its own mask, and so differ even from itself
word_dropout: 0.05
classifier_dropout: 0.2
pooling: max
classifier_hidden_sizes: [150]

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 5
min_steps: 300
