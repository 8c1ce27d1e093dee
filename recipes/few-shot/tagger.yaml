# Entities from tens of sentences: a CRF on a pretrained encoder, with enough small steps for both to learn.
#
#   reprlearn train few-shot/tagger --train_file my.conll --output_dir out
#
# The encoder is English, and sees case. For other languages, name google-bert/bert-base-multilingual-cased.

# Data
validation_fraction: 0  # every sentence is needed; --cross_validation 5 estimates the score

# Model
model_name_or_path: google-bert/bert-base-cased
head: crf

# Training
learning_rate: 5.0e-5
head_learning_rate: 5.0e-3  # transition scores hardly move at the encoder's rate
warmup_steps: 0.1
weight_decay: 0.01
per_device_train_batch_size: 4
num_train_epochs: 4
min_steps: 240  # on 50 sentences, 100 steps cost about three points of F1
eval_strategy: "no"
save_steps: 500
