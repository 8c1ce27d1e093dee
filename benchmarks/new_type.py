"""Give a CoNLL-2003 tagger a type that it never saw, beside a new model on the same data, and print a Markdown table.

    python benchmarks/new_type.py CONLL2003_FOLDER

The first tagger learns from 10,000 training sentences in which MISC is no entity. The other 4,041 then have all four
types. Both sides take 300 steps of `conll2003/bilstm-crf` on those, and are scored on 1,000 sentences of the dev set.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerState

import hf_reprlearn

RECIPE, STEPS = "conll2003/bilstm-crf", (25, 50, 100, 200, 300)


class Scores(TrainerCallback):
    def __init__(self, data: Any) -> None:
        self.data, self.found = data, []

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **parts: Any) -> None:
        if state.global_step in STEPS:
            scores = hf_reprlearn.evaluate(parts["model"], self.data, tokenizer=parts["processing_class"])
            self.found.append(f"{100 * scores['per_type']['MISC']['f1']:.1f} ({100 * scores['f1']:.1f})")
            parts["model"].train()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    data_dir = parser.parse_args().data_dir
    train, dev = (hf_reprlearn.load_corpus(next(data_dir.glob(f"eng.{name}*"))) for name in ("train", "testa"))
    old = train.take(10_000).map(lambda row: {"tags": ["O" if "MISC" in tag else tag for tag in row["tags"]]})
    new, dev = train.skip(10_000), dev.take(1000)
    with tempfile.TemporaryDirectory() as folder:
        first = hf_reprlearn.train(RECIPE, train_dataset=old, num_train_epochs=3, output_dir=f"{folder}/first")
        flags = {"train_dataset": new, "eval_dataset": dev, "max_steps": STEPS[-1], "eval_strategy": "no"}
        rows = {}
        for name, start in {"Grown": {"model_name_or_path": f"{folder}/first"}, "New": {}}.items():
            trainer = hf_reprlearn.build_trainer(RECIPE, **flags, **start, output_dir=f"{folder}/{name}")
            if start:
                taggers = (
                    hf_reprlearn.Tagger(*each) for each in (first[:2], (trainer.model, trainer.processing_class))
                )
                same = sum(a == b for a, b in zip(*(tagger(dev["tokens"][:]) for tagger in taggers), strict=True))
            trainer.add_callback(scores := Scores(dev))
            trainer.train()
            rows[name] = scores.found
    print(f"Before its first step, the grown tagger tags {same:,} of {len(dev):,} sentences as the first one does.\n")
    print(f"| F1 of MISC (of all types) after steps | {' | '.join(map(str, STEPS))} |\n|---|{'---:|' * len(STEPS)}")
    for name, found in rows.items():
        print(f"| {name} | {' | '.join(found)} |")


if __name__ == "__main__":
    main()
