# Translation with any Hub encoder-decoder, by default T5-small (Raffel et al. 2020), fine-tuned briefly on a CPU.
#
#   reprlearn train wmt14/t5-small --output_dir out [--data_dir FOLDER]
#   reprlearn train wmt14/t5-small --train_file my.tsv --source_lang en --target_lang fr --max_steps 1000 --output_dir out

# Data
task: translation
dataset_name: wmt14
source_lang: en
target_lang: de
max_train_samples: 15000
max_eval_samples: 200
max_source_length: 128
max_target_length: 128

# Model
model_name_or_path: google-t5/t5-small

# Training
max_tokens_per_batch: 1024
learning_rate: 1.0e-4
warmup_steps: 0.1
max_steps: 60

# Search
num_beams: 4
