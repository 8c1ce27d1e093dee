# ULMFiT's second step (Howard & Ruder 2018, section 3.2): a language model learns the task's texts, without labels.
#
#   reprlearn train ulmfit/adapt --model_name_or_path lm --train_file reviews.csv --output_dir adapted

# Data
task: text-generation

# Model
model_name_or_path: lm  # the output of ulmfit/pretrain
dropout: 0.2

# Training
learning_rate: 5.0e-3
lr_scheduler_type: slanted_triangular
layer_lr_decay: 0.7
embedding_learning_rate: 5.0e-4  # as in ulmfit/pretrain
per_device_train_batch_size: 16
num_train_epochs: 2
min_steps: 100
