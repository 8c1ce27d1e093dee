# Translation through one fixed vector (Sutskever et al. 2014), sized for a CPU.
#
#   reprlearn train multi30k/sutskever --output_dir out [--data_dir FOLDER] [--reverse_source false]

# Data
task: translation
dataset_name: multi30k

# Model
model_type: seq2seq
max_vocab_size: 5000
embedding_size: 256
cell: lstm
hidden_size: 256
num_hidden_layers: 2  # the paper has 4
bidirectional: false
reverse_source: true
attention_score: none
dropout: 0.1

# Training
max_tokens_per_batch: 1536
label_smoothing_factor: 0.1
learning_rate: 4.0e-3
adam_beta2: 0.98
warmup_steps: 0.03
num_train_epochs: 5
min_steps: 1000

# Search
num_beams: 5
