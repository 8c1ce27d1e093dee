"""Time fine-tuning a Hub encoder beside a stock `Trainer` script, and print a Markdown table.

    python benchmarks/fine_tuning.py GLUE_FOLDER [--model distilbert/distilbert-base-uncased] [--examples 1600]

Each side trains one epoch on the same random sample of SST-2, with the batch size, optimizer and precision of
`glue/encoder`. The stock script pads each batch only to its longest text. The sides take turns, and the figures are
medians.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PrinterCallback, Trainer, TrainingArguments

import hf_reprlearn

QUIET = {"num_train_epochs": 1, "eval_strategy": "no", "save_strategy": "no", "disable_tqdm": True}


def ours(name: str, sample: Dataset, folder: str) -> Trainer:
    data = {"train_dataset": sample, "eval_dataset": sample.take(8)}
    return hf_reprlearn.build_trainer("glue/encoder", model_name_or_path=name, output_dir=folder, **data, **QUIET)


def stock(name: str, sample: Dataset, folder: str, **settings: object) -> Trainer:
    tokenizer = AutoTokenizer.from_pretrained(name)
    rows = sample.class_encode_column("label").map(lambda rows: tokenizer(rows["text"], truncation=True), batched=True)
    arguments = TrainingArguments(folder, dataloader_pin_memory=False, **QUIET, **settings)
    model = AutoModelForSequenceClassification.from_pretrained(name)
    return Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time fine-tuning beside a stock Trainer script.")
    parser.add_argument("glue", type=Path, help="the folder that holds SST-2/train.tsv")
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--examples", type=int, default=1600)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    corpus = hf_reprlearn.load_corpus(next(arguments.glue.glob("SST-2/train.tsv*")), task="text-classification")
    sample = Dataset.from_list(corpus.shuffle(seed=0).take(arguments.examples).to_list())
    with tempfile.TemporaryDirectory() as folder:
        recipe = ours(arguments.model, sample, folder).args
        same = {key: getattr(recipe, key) for key in ("per_device_train_batch_size", "weight_decay", "optim", "bf16")}
        sides = {
            "Ours": ours,
            "Stock": partial(stock, **same),
            "Stock, with length grouping": partial(stock, train_sampling_strategy="group_by_length", **same),
        }
        speeds = {side: [] for side in sides}
        for _ in range(arguments.rounds):
            for side, build in sides.items():
                trainer = build(arguments.model, sample, folder)
                trainer.remove_callback(PrinterCallback)
                start = time.perf_counter()
                trainer.train()
                speeds[side].append(len(sample) / (time.perf_counter() - start))
    print("| Script | Examples a second | Ours, as a ratio |\n|---|---:|---:|")
    for side, values in speeds.items():
        speed = statistics.median(values)
        print(f"| {side} | {speed:.1f} | {statistics.median(speeds['Ours']) / speed:.2f}x |")


if __name__ == "__main__":
    main()
