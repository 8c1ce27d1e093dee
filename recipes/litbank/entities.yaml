# Nested and overlapping entities by biaffine span scores (Yu et al. 2020): a BiLSTM on a frozen Hub encoder.
#
#   reprlearn train litbank/entities --data_dir FOLDER --output_dir out [--bf16]
#   reprlearn train litbank/entities --train_file export.json --output_dir out [--contextual_model MODEL]
#
# Any relations in the data are learnt too. The paper has a larger encoder and three wider layers. A frozen encoder
# cannot be exported; for that, use conll04/relations or germeval2014/entities.

task: entity-extraction

# Data
dataset_name: litbank-entities

# Model
model_type: recurrent
contextual_model: FacebookAI/roberta-base
contextual_dropout: 0.2
embedding_size: 50
char_num_filters: 50
char_kernel_sizes: [3, 5]
hidden_size: 384
dropout: 0.25
word_dropout: 0.1
classifier_dropout: 0.15
span_size: 128

# Training
learning_rate: 2.0e-3
adam_beta2: 0.98
warmup_steps: 0.04
max_tokens_per_batch: 600
num_train_epochs: 6
min_steps: 600
