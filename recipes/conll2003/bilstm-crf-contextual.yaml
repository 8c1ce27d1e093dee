# A BiLSTM-CRF that also reads a mix of a frozen model's layers (Peters et al. 2018; Devlin et al. 2019, section 5.3).
#
#   reprlearn train conll2003/bilstm-crf-contextual --output_dir out [--data_dir FOLDER]
#   reprlearn train conll2003/bilstm-crf-contextual --contextual_model elmo --train_file my.conll --output_dir out
#
# With --contextual_layers top it is TagLM (Peters et al. 2017).

# Data
dataset_name: conll2003

# Model
model_type: recurrent
head: crf
contextual_model: google-bert/bert-base-cased
contextual_dropout: 0.2
embedding_size: 100
char_num_filters: 100
char_kernel_sizes: [3, 5]
hidden_size: 400
dropout: 0.4
word_dropout: 0.1
rare_word_dropout: 0.5

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 6
min_steps: 600
