# The global attention of Luong et al. 2015 on WMT14 en-de, for 8 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 8 -m hf_reprlearn train wmt14/luong --output_dir out [--bf16]
#
# The paper has 50,000 words a language, where this takes subwords. Its rate falls smoothly over the last 4 of 12
# epochs, where the paper halves it after each.

# Data
task: translation
dataset_name: wmt14
source_lang: en
target_lang: de
streaming: true
max_source_length: 75  # about the paper's 50 words
max_target_length: 75

# Model
model_type: seq2seq
max_vocab_size: 32000
embedding_size: 1000
cell: lstm
hidden_size: 1000
num_hidden_layers: 4
bidirectional: false
reverse_source: true
attention_score: dot
input_feeding: true
tie_word_embeddings: false
dropout: 0.2

# Training
optim: sgd
learning_rate: 30  # the paper's 1 is for a sentence's loss; ours is a token's, of about 30
max_grad_norm: 0.17  # likewise its 5
lr_scheduler_type: warmup_stable_decay
lr_scheduler_kwargs: {num_decay_steps: 141000, decay_type: 1-sqrt, min_lr_ratio: 0.06}
per_device_train_batch_size: 16  # 128 on 8 GPUs
max_steps: 423000
eval_steps: 10000

# Search
num_beams: 12
