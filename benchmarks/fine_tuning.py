"""`glue/encoder` beside a stock `Trainer` script, for an epoch on the same random sample of SST-2.

The script has the recipe's model, batch size, optimizer and precision, and pads each batch only to its longest text.
The sample is one whole group of the stock length sampler.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PrinterCallback, Trainer, TrainingArguments

import hf_reprlearn
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, timed

MODEL, EXAMPLES = "distilbert/distilbert-base-uncased", 800
QUIET = {"num_train_epochs": 1, "eval_strategy": "no", "save_strategy": "no", "disable_tqdm": True}


def ours(sample: Dataset, folder: Path) -> Trainer:
    data = {"train_dataset": sample, "eval_dataset": sample.take(8)}
    return hf_reprlearn.build_trainer("glue/encoder", model_name_or_path=MODEL, output_dir=folder, **data, **QUIET)


def stock(sample: Dataset, folder: Path, **settings: Any) -> Trainer:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    rows = sample.class_encode_column("label").map(lambda rows: tokenizer(rows["text"], truncation=True), batched=True)
    arguments = TrainingArguments(str(folder), dataloader_pin_memory=False, **QUIET, **settings)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL)
    return Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)


def training(build: Callable[..., Trainer], sample: Dataset, folder: Path, **settings: Any) -> Turn:
    def turn() -> Done:
        trainer = build(sample, folder, **settings)
        trainer.remove_callback(PrinterCallback)
        return Done(len(sample), timed(trainer.train))

    return turn


def comparisons(setting: Setting) -> Iterator[Comparison]:
    corpus = hf_reprlearn.load_corpus(setting.file("glue/SST-2/train.tsv*"), task="text-classification")
    data = Dataset.from_list(corpus.shuffle(seed=0).take(setting.size(EXAMPLES)).to_list()), setting.folder
    recipe = ours(*data).args
    same = {key: getattr(recipe, key) for key in ("per_device_train_batch_size", "weight_decay", "optim", "bf16")}
    theirs = partial(training, stock, *data, **same)
    sides = {
        OURS: Side(partial(training, ours, *data)),
        "Stock `Trainer`": Side(theirs),
        "The same, grouped by length": Side(partial(theirs, train_sampling_strategy="group_by_length")),
    }
    yield Comparison("Fine-tuning DistilBERT", "texts", sides, rounds=2)
