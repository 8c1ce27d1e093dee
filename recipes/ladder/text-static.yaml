# Texts and pairs: a linear head on a static model, which is first distilled from a Hub encoder.
# No network runs when it predicts.
#
#   reprlearn train ladder/text-static --train_file my.csv --output_dir out

task: text-classification

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
static: true
freeze_encoder: true

# Training. A new head is fitted to convergence. These are for one that is trained further, or for a very large corpus.
learning_rate: 1.5e-2
warmup_steps: 0.05
per_device_train_batch_size: 16
num_train_epochs: 2
min_steps: 200
