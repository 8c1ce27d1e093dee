# Tagging: a CRF on the words, their shapes, affixes and neighbours.
#
#   reprlearn train ladder/tagger-features --train_file my.conll --output_dir out

# Model
model_type: feature-crf
feature_templates: [default]

# Training
learning_rate: 5.0e-2
per_device_train_batch_size: 128
max_grad_norm: 0
num_train_epochs: 10
min_steps: 200
