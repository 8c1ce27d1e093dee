# The general language model of ULMFiT (Howard & Ruder 2018) on WikiText-103, for 4 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 4 -m hf_reprlearn train pretrain/lstm-paper --output_dir lm [--bf16]
#
# The paper has whole words, where this takes subwords. Its last layer is 400 wide, where this projects to that width.

# Data
task: text-generation
dataset_name: wikitext-103
block_size: 70

# Model
model_type: recurrent
subwords: true
max_vocab_size: 30000
embedding_size: 400
hidden_size: 1150
num_hidden_layers: 3
dropout: 0.1
weight_dropout: 0.1
word_dropout: 0
rare_word_dropout: 0

# Training
learning_rate: 1.0e-3
adam_beta1: 0.7
adam_beta2: 0.99
lr_scheduler_type: slanted_triangular
per_device_train_batch_size: 16  # 64 on 4 GPUs
num_train_epochs: 12
