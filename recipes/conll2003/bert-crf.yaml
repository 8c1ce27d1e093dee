# Named entities with a CRF on BERT (Devlin et al. 2019), reading each sentence with its document.
#
#   reprlearn train conll2003/bert-crf --output_dir out [--data_dir FOLDER] [--model_name_or_path ENCODER]
#
# `reprlearn recipes` shows the recorded score and cost. It is sized for a CPU; on a GPU, train for more epochs.

# Data
dataset_name: conll2003
document_context: true  # as in the paper; full windows also waste less time on padding than single sentences
max_seq_length: 128

# Model
model_name_or_path: google-bert/bert-base-cased
head: crf

# Training
learning_rate: 5.0e-5
head_learning_rate: 5.0e-3  # transition scores hardly move at the encoder's rate
lr_scheduler_type: linear
warmup_steps: 0.1
weight_decay: 0.01
per_device_train_batch_size: 4  # windows, so about 20 sentences
per_device_eval_batch_size: 16
num_train_epochs: 2
min_steps: 100
