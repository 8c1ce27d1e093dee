# A small GPT (Radford et al. 2018, 2019) from scratch, sized for a CPU.
#
#   reprlearn train pretrain/gpt --output_dir gpt [--data_dir FOLDER]
#   reprlearn train pretrain/gpt --train_file books/ --join_lines --output_dir gpt

# Data
task: text-generation
dataset_name: wikitext-2
block_size: 128

# Model
model_type: gpt
max_vocab_size: 4000
hidden_size: 128
num_hidden_layers: 2
num_attention_heads: 4
intermediate_size: 512
num_learned_positions: 128
dropout: 0
attention_dropout: 0

# Training
learning_rate: 3.0e-3
adam_beta2: 0.98
weight_decay: 0.01
warmup_steps: 0.05
per_device_train_batch_size: 16
num_train_epochs: 2
min_steps: 300
