# End-to-end coreference (Lee et al. 2017) in novels, sized for a CPU.
#
#   reprlearn train litbank/coref --data_dir FOLDER --output_dir out [--contextual_model MODEL]
#   reprlearn train litbank/coref --train_file my.conll --output_dir out

# Data
task: coreference
dataset_name: litbank
max_document_words: 1100  # about half of one
max_seq_length: 96  # a segment; short ones make a wide batch, which an LSTM reads faster

# Model
model_type: recurrent
embedding_size: 100
char_num_filters: 50
char_kernel_sizes: [2, 3, 5]
hidden_size: 256
dropout: 0.25
word_dropout: 0.05
contextual_dropout: 0.2
classifier_dropout: 0.1
max_span_width: 12
span_size: 128
scorer_size: 100
mentions_per_word: 0.2
keep_likely_spans: true  # dialogue has more
max_antecedents: 200

# Training
learning_rate: 3.0e-3
warmup_steps: 0.03
per_device_train_batch_size: 1
num_train_epochs: 11
min_steps: 300
ema_decay: 0.994
