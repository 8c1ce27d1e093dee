# RNNsearch-50 of Bahdanau et al. 2015 on WMT14 en-fr, for 4 GPUs. Not run in full.
#
#   torchrun --nproc_per_node 4 -m hf_reprlearn train wmt14/bahdanau --output_dir out [--bf16]
#
# The paper has a selection of the pairs, 30,000 words a language, 1,000 units in each direction of the encoder, and
# AdaDelta, which `Trainer` lacks. This takes all pairs, for as many steps, subwords, 500 units, and Adam.

# Data
task: translation
dataset_name: wmt14
source_lang: en
target_lang: fr
streaming: true
max_source_length: 75  # about the paper's 50 words
max_target_length: 75

# Model
model_type: seq2seq
max_vocab_size: 32000
embedding_size: 620
cell: gru
hidden_size: 1000
attention_score: additive
input_feeding: true
tie_word_embeddings: false
dropout: 0

# Training
learning_rate: 3.0e-4
max_grad_norm: 1
per_device_train_batch_size: 20  # 80 on 4 GPUs
max_steps: 667000
eval_steps: 10000

# Search
num_beams: 12
