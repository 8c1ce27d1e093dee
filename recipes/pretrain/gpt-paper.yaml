# The first GPT (Radford et al. 2018), for 8 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 8 -m hf_reprlearn train pretrain/gpt-paper --train_file books/ --output_dir gpt [--bf16]
#
# The paper reads BookCorpus.

# Data
task: text-generation
validation_fraction: 0.001
block_size: 512

# Model
model_type: gpt
max_vocab_size: 40000
hidden_size: 768
num_hidden_layers: 12
num_attention_heads: 12
intermediate_size: 3072
num_learned_positions: 512
norm_first: false

# Training
learning_rate: 2.5e-4
weight_decay: 0.01
lr_scheduler_type: cosine
warmup_steps: 2000
per_device_train_batch_size: 8  # 64 on 8 GPUs
num_train_epochs: 100
eval_steps: 10000
