# BiDAF at the size and settings of Seo et al. 2017, for a GPU. Not run.
#
#   reprlearn train squad/bidaf-paper --word_vectors glove.6B.100d.txt --freeze_word_vectors --output_dir out
#
# The paper's optimizer is AdaDelta at a rate of 0.5, which `Trainer` lacks. This recipe takes Adam.

# Data
task: question-answering
dataset_name: squad

# Model
model_type: bidaf
embedding_size: 100
char_num_filters: 100
char_kernel_sizes: [5]
hidden_size: 200  # 100 in each direction
dropout: 0.2
classifier_dropout: 0.2
max_seq_length: 512

# Training
learning_rate: 1.0e-3
adam_epsilon: 1.0e-6
lr_scheduler_type: constant
per_device_train_batch_size: 60
num_train_epochs: 12
ema_decay: 0.999
