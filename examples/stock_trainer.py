"""Train a BiLSTM-CRF with the stock Trainer:  python examples/stock_trainer.py TRAIN_FILE VALIDATION_FILE OUTPUT_DIR"""

import sys

from transformers import AutoModelForTokenClassification, Trainer, TrainingArguments, set_seed

import hf_reprlearn as rl

set_seed(0)
train, validation = rl.load_corpus(sys.argv[1]), rl.load_corpus(sys.argv[2])
labels = rl.label_set(tag for tags in train["tags"] for tag in tags)
tokenizer = rl.WordTokenizer.train(train["tokens"])  # for BERT: rl.WordTokenizer.from_hub(NAME)
model = AutoModelForTokenClassification.from_config(rl.RecurrentConfig.for_tokenizer(tokenizer, labels, head="crf"))
# For BERT: rl.CompositeForTokenClassification.from_encoder_pretrained(NAME, labels), at a learning rate near 5e-5.
trainer = Trainer(
    model=model,
    args=TrainingArguments(sys.argv[3], learning_rate=1e-2, num_train_epochs=5, remove_unused_columns=False),
    train_dataset=rl.window_corpus(train, tokenizer),
    processing_class=tokenizer,
    data_collator=rl.TaggingCollator(tokenizer, labels),
    compute_metrics=rl.TaggingMetrics(labels),
)
trainer.train()
trainer.save_model()
print(trainer.evaluate(rl.window_corpus(validation, tokenizer)))
