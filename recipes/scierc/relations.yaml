# Entities and their relations in scientific abstracts: a BiLSTM on a frozen Hub encoder.
#
#   reprlearn train scierc/relations --data_dir FOLDER --output_dir out [--bf16] [--contextual_model MODEL]
#
# The published systems fine-tune SciBERT. To do so: conll04/relations --dataset_name scierc --model_name_or_path ...

task: entity-extraction

# Data
dataset_name: scierc

# Model
model_type: recurrent
contextual_model: FacebookAI/roberta-base
contextual_dropout: 0.3
embedding_size: 50
char_num_filters: 50
char_kernel_sizes: [3, 5]
hidden_size: 384
dropout: 0.3
word_dropout: 0.1
classifier_dropout: 0.2
span_size: 128

# Training
learning_rate: 2.0e-3
adam_beta2: 0.98
warmup_steps: 0.04
max_tokens_per_batch: 400
num_train_epochs: 14
min_steps: 600
