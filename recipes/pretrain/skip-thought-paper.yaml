# The uni-skip model of Kiros et al. 2015, for 4 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 4 -m hf_reprlearn train pretrain/skip-thought-paper --train_file books/ --output_dir out
#
# The paper reads BookCorpus, a sentence a line. With --bidirectional true this is its bi-skip.

# Data
task: skip-thought
validation_fraction: 0.0005
block_size: 30

# Model
model_type: recurrent
lowercase: true
max_vocab_size: 20000
cell: gru
embedding_size: 620
char_num_filters: 0
hidden_size: 2400
bidirectional: false
tie_word_embeddings: false
dropout: 0
word_dropout: 0
rare_word_dropout: 0

# Training
learning_rate: 2.0e-4
lr_scheduler_type: constant
max_grad_norm: 10
per_device_train_batch_size: 32  # 128 on 4 GPUs
num_train_epochs: 1
eval_steps: 10000
