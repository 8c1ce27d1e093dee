# Translation with a small Transformer (Vaswani et al. 2017) that is sized for a CPU and for little data.
#
#   reprlearn train multi30k/transformer --output_dir out [--data_dir FOLDER]
#   reprlearn train multi30k/transformer --train_file my/train --source_lang en --target_lang fr --output_dir out

# Data
task: translation
dataset_name: multi30k

# Model
model_type: transformer
max_vocab_size: 5000
hidden_size: 192
num_hidden_layers: 3
num_decoder_layers: 3
num_attention_heads: 4
intermediate_size: 512
norm_first: true
dropout: 0.1

# Training
max_tokens_per_batch: 1536
label_smoothing_factor: 0.1
learning_rate: 2.0e-3
adam_beta2: 0.98
warmup_steps: 0.1
num_train_epochs: 10
min_steps: 1000
average_checkpoints: 3

# Search
num_beams: 5
