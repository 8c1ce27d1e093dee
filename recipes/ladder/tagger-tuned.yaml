# Tagging: a CRF on a fine-tuned Hub encoder.
#
#   reprlearn train ladder/tagger-tuned --train_file my.conll --output_dir out

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
head: crf

# Training
learning_rate: 1.5e-4  # for a small encoder; BERT-base wants about a third of it
head_learning_rate: 5.0e-3
warmup_steps: 0.1
weight_decay: 0.01
per_device_train_batch_size: 32
num_train_epochs: 3
min_steps: 100
