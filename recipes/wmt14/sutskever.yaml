# The deep LSTM of Sutskever et al. 2014 on WMT14 en-fr, for 8 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 8 -m hf_reprlearn train wmt14/sutskever --output_dir out [--bf16]
#
# The paper has a selection of 12M pairs and vocabularies of 160,000 and 80,000 words. This takes all pairs, for as many
# steps, and subwords. Its rate falls smoothly over the last third, where the paper halves it five times.

# Data
task: translation
dataset_name: wmt14
source_lang: en
target_lang: fr
streaming: true

# Model
model_type: seq2seq
max_vocab_size: 32000
embedding_size: 1000
cell: lstm
hidden_size: 1000
num_hidden_layers: 4
bidirectional: false
reverse_source: true
attention_score: none
tie_word_embeddings: false
dropout: 0

# Training
optim: sgd
learning_rate: 21  # the paper's 0.7 is for a sentence's loss; ours is a token's, of about 30
max_grad_norm: 0.17  # likewise its 5
lr_scheduler_type: warmup_stable_decay
lr_scheduler_kwargs: {num_decay_steps: 234000, decay_type: 1-sqrt, min_lr_ratio: 0.03}
per_device_train_batch_size: 16  # 128 on 8 GPUs
max_steps: 703000
eval_steps: 10000

# Search
num_beams: 12
