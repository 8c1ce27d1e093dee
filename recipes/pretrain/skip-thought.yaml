# Skip-thought vectors (Kiros et al. 2015), sized for a CPU.
#
#   reprlearn train pretrain/skip-thought --output_dir out [--data_dir FOLDER]
#   reprlearn train pretrain/skip-thought --train_file books/ --join_lines --output_dir out

# Data
task: skip-thought
dataset_name: wikitext-2
split_sentences: true
block_size: 40

# Model
model_type: recurrent
lowercase: true
max_vocab_size: 10000
cell: gru
embedding_size: 128
char_num_filters: 0
hidden_size: 128
bidirectional: false
num_sampled: 1024
dropout: 0
word_dropout: 0
rare_word_dropout: 0
unigram_bias: true

# Training
learning_rate: 5.0e-3
warmup_steps: 0.02
per_device_train_batch_size: 64
num_train_epochs: 2
min_steps: 300
