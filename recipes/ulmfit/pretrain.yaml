# ULMFiT's first step (Howard & Ruder 2018, section 3.1), sized for a CPU: a language model learns general text.
#
#   reprlearn train ulmfit/pretrain --word_vectors vectors --train_file books/ --join_lines --output_dir lm
#
# Its vocabulary also has the other words of the vectors, so the task's own words are known to it later.

# Data
task: text-generation
block_size: 64

# Model
model_type: recurrent
word_vectors: vectors  # the output of ulmfit/vectors
word_vector_length: 4
lowercase: true
max_vocab_size: 20000
hidden_size: 256
num_hidden_layers: 2
dropout: 0.05
word_dropout: 0
rare_word_dropout: 0
unigram_bias: true

# Training
num_sampled: 512
learning_rate: 5.0e-3
embedding_learning_rate: 5.0e-4  # at the full rate, Adam's steps drown the vectors of rare words in noise
weight_decay: 0.01
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 1
min_steps: 300
