# Phrase chunks with a traditional CRF over hand-made features (Sha & Pereira 2003).
#
#   reprlearn train conll2000/feature-crf --output_dir out [--data_dir FOLDER]
#   reprlearn train conll2000/feature-crf --train_file my.conll [--feature_column_names 2] --output_dir out
#
# The corpus has no validation split, so a slice of the training data is held out.

# Data
dataset_name: conll2000
validation_fraction: 0.05
feature_column_names: [2]  # the part of speech; the model then reads text as "He/PRP runs/VBZ"
tag_scheme: bioes

# Model
model_type: feature-crf
feature_templates: [default]

# Training
learning_rate: 5.0e-2
per_device_train_batch_size: 128
max_grad_norm: 0
num_train_epochs: 10
min_steps: 200
