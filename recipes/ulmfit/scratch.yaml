# The classifier of ulmfit/classify without any pretraining: the baseline that shows what ULMFiT gains.
#
#   reprlearn train ulmfit/scratch --tokenizer_name lm --task_name sst2 --output_dir out [--data_dir FOLDER]
#   reprlearn train ulmfit/scratch --train_file reviews.csv --output_dir out
#
# With the language model's tokenizer it has the same vocabulary too.

# Data
task: text-classification
dataset_name: glue

# Model
model_type: recurrent
bidirectional: false
char_num_filters: 0
embedding_size: 256
hidden_size: 256
num_hidden_layers: 2
pooling: concat
classifier_hidden_sizes: [50]
dropout: 0.2
classifier_dropout: 0.2
word_dropout: 0
rare_word_dropout: 0

# Training
learning_rate: 3.0e-3
lr_scheduler_type: slanted_triangular
per_device_train_batch_size: 32
num_train_epochs: 8
min_steps: 250
