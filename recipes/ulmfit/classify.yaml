# ULMFiT's third step (Howard & Ruder 2018, section 3.3): a classifier on the adapted language model.
#
#   reprlearn train ulmfit/classify --model_name_or_path adapted --task_name sst2 --output_dir out [--data_dir FOLDER]
#   reprlearn train ulmfit/classify --model_name_or_path adapted --train_file reviews.csv --output_dir out

# Data
task: text-classification
dataset_name: glue

# Model
model_name_or_path: adapted  # the output of ulmfit/adapt
grow: false  # as in the paper, it keeps the language model's words
pooling: concat
classifier_hidden_sizes: [50]
dropout: 0.2
classifier_dropout: 0.2

# Training
learning_rate: 1.0e-2
lr_scheduler_type: slanted_triangular
layer_lr_decay: 0.385  # 1 / 2.6
embedding_learning_rate: 1.0e-2  # at a lower rate, the few labelled words leave no mark on their vectors
unfreeze_every: 1
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 250
