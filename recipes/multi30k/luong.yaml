# Translation with the global attention of Luong et al. 2015, sized for a CPU.
#
#   reprlearn train multi30k/luong --output_dir out [--data_dir FOLDER] [--attention_score dot|concat]

# Data
task: translation
dataset_name: multi30k

# Model
model_type: seq2seq
max_vocab_size: 5000
embedding_size: 256
cell: lstm
hidden_size: 256
attention_score: general
input_feeding: true
dropout: 0.2

# Training
max_tokens_per_batch: 1536
label_smoothing_factor: 0.1
learning_rate: 4.0e-3
adam_beta2: 0.98
warmup_steps: 0.03
num_train_epochs: 8
min_steps: 1000

# Search
num_beams: 5
