# A small BERT (Devlin et al. 2019) from scratch, sized for a CPU.
#
#   reprlearn train pretrain/bert --output_dir bert [--data_dir FOLDER]
#   reprlearn train pretrain/bert --train_file books/ --output_dir bert [--whole_word_mask] [--next_sentence_prediction]

# Data
task: fill-mask
dataset_name: wikitext-2
split_sentences: true
block_size: 32  # so short a run learns faster from short examples
mlm_probability: 0.25

# Model
model_type: bert
max_vocab_size: 4000
hidden_size: 128
num_hidden_layers: 2
num_attention_heads: 4
intermediate_size: 512
positions: sinusoidal  # learnt ones would be known only as far as block_size
norm_first: true
dropout: 0
attention_dropout: 0
unigram_bias: true

# Training
learning_rate: 3.0e-3
adam_beta2: 0.98
weight_decay: 0.01
warmup_steps: 0.05
per_device_train_batch_size: 64
num_train_epochs: 4
min_steps: 300
