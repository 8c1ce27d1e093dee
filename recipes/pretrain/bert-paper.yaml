# BERT-base (Devlin et al. 2019), for 8 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 8 -m hf_reprlearn train pretrain/bert-paper --output_dir bert [--bf16]
#
# The paper also reads BookCorpus, and takes blocks of 128 for nine tenths of its steps.

# Data
task: fill-mask
dataset_name: wikimedia/wikipedia
dataset_config_name: 20231101.en
streaming: true
split_sentences: true
validation_fraction: 0.0002
block_size: 512
next_sentence_prediction: true

# Model
model_type: bert
max_vocab_size: 30000
hidden_size: 768
num_hidden_layers: 12
num_attention_heads: 12
intermediate_size: 3072

# Training
learning_rate: 1.0e-4
adam_epsilon: 1.0e-6
weight_decay: 0.01
warmup_steps: 10000
per_device_train_batch_size: 32  # 256 on 8 GPUs
max_steps: 1000000
eval_steps: 10000
