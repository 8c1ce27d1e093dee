# Tagging: a linear layer and a CRF on a frozen Hub encoder.
#
#   reprlearn train ladder/tagger-frozen --train_file my.conll --output_dir out

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
freeze_encoder: true
head: crf

# Training. A new head is fitted to convergence. These are for one that is trained further, or for a very large corpus.
learning_rate: 2.0e-2
warmup_steps: 0.05
per_device_train_batch_size: 16
num_train_epochs: 2
min_steps: 200
