# The base Transformer of Vaswani et al. 2017 on WMT14 en-de, for 8 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 8 -m hf_reprlearn train wmt14/transformer-base --output_dir out [--bf16]
#
# On one GPU, add --gradient_accumulation_steps 8. The paper divides by ((5 + length) / 6) ** 0.6, and `generate` by
# length ** 0.6.

# Data
task: translation
dataset_name: wmt14
source_lang: en
target_lang: de
streaming: true

# Model
model_type: transformer
max_vocab_size: 37000
hidden_size: 512
num_hidden_layers: 6
num_decoder_layers: 6
num_attention_heads: 8
intermediate_size: 2048
dropout: 0.1

# Training
max_tokens_per_batch: 3200  # about 25,000 on 8 GPUs
label_smoothing_factor: 0.1
lr_scheduler_type: inverse_sqrt
learning_rate: 7.0e-4  # the peak of eq. 3, (512 * 4000) ** -0.5
warmup_steps: 4000
adam_beta2: 0.98
adam_epsilon: 1.0e-9
max_grad_norm: 0
max_steps: 100000
eval_steps: 1500  # the paper's 10 minutes
average_checkpoints: 5

# Search
num_beams: 4
length_penalty: 0.6
