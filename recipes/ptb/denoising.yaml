# A denoising autoencoder (Hill et al. 2016), which restores a sentence whose words were changed and moved.
#
#   reprlearn train ptb/denoising --data_dir FOLDER --output_dir out
#   reprlearn train ptb/denoising --train_file lines.txt --subwords --max_vocab_size 4000 --output_dir out

# Data
task: text-autoencoding
dataset_name: ptb
is_split_into_words: true
delete_probability: 0.1
insert_probability: 0.1
substitute_probability: 0.1
shuffle_distance: 2

# Model
model_type: seq2seq
min_count: 1
embedding_size: 128
hidden_size: 512
cell: gru
bidirectional: false
reverse_source: true
pooling: first  # the state after the first word, which is read last
latent_size: null  # the code is that state itself
dropout: 0
start_as_copier: true  # from random weights it learns the training text by heart sooner than it learns to copy

# Training
num_sampled: 512  # the whole softmax would take most of a step
unigram_bias: true
learning_rate: 4.0e-4  # a higher rate undoes that start
embedding_learning_rate: 6.0e-3
warmup_steps: 0.03
per_device_train_batch_size: 48
num_train_epochs: 8  # repairs take far longer to learn than copying
min_steps: 500
