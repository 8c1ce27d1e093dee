# A BiLSTM that learns sentiment from DistilBERT's predictions (Tang et al. 2019).
#
#   reprlearn distill sst2/distilled --output_dir out [--data_dir FOLDER]
#   reprlearn distill sst2/distilled --teacher MODEL --unlabeled_file texts.txt --output_dir out

# Data
task: text-classification
dataset_name: glue
task_name: sst2
validation_fraction: 0.03

# Teaching
teacher: distilbert/distilbert-base-uncased-finetuned-sst-2-english
teacher_temperature: 2  # it is all but certain of the texts that it was trained on

# Model
model_type: recurrent
word_vectors: google-bert/bert-base-uncased  # its input embeddings alone
embedding_size: 300
word_vector_length: 8
freeze_word_vectors: true
char_num_filters: 0
hidden_size: 300
dropout: 0
word_dropout: 0.05
classifier_dropout: 0.2
pooling: max
classifier_hidden_sizes: [150]

# Training
learning_rate: 2.0e-3
adam_epsilon: 1.0e-6
warmup_steps: 0.02
per_device_train_batch_size: 32
num_train_epochs: 5
min_steps: 300
