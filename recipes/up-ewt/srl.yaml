# Semantic roles with alternating highway LSTMs (He et al. 2017), sized for a CPU and for little data.
#
#   reprlearn train up-ewt/srl --data_dir FOLDER --output_dir out [--contextual_model MODEL]
#   reprlearn train up-ewt/srl --train_file my.conllu --output_dir out
#
# It trains on the treebank's dev file. With the training file too, pass --dataset_name up-ewt.

# Data
task: semantic-role-labeling
dataset_name: up-ewt-dev

# Model
model_type: recurrent
embedding_size: 100
char_num_filters: 50
char_kernel_sizes: [2, 3, 5]
hidden_size: 200
dropout: 0.3
word_dropout: 0.1
contextual_dropout: 0.2
role_hidden_size: 128
num_role_layers: 4
role_dropout: 0.1

# Training
learning_rate: 5.0e-3
warmup_steps: 0.03
per_device_train_batch_size: 16
num_train_epochs: 20
min_steps: 300
