# Texts and pairs: a fine-tuned Hub encoder, which reads a pair as one text.
#
#   reprlearn train ladder/text-tuned --train_file my.csv --output_dir out

task: text-classification

# Model
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
head: joint
pooling: mean

# Training
learning_rate: 1.0e-4  # for a small encoder; BERT-base wants about a third of it
head_learning_rate: 2.0e-3
warmup_steps: 0.1
weight_decay: 0.01
per_device_train_batch_size: 32
num_train_epochs: 3
min_steps: 100
