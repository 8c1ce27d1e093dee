"""`glue/bow` beside scikit-learn's logistic regression, on the 77 classes of Banking77.

Both learn from the same rows, with binary features of the same words and word pairs, C = 1 and one thread. Ours runs
the recipe, and all of that counts: splitting the texts, validating, and saving checkpoints and the model. scikit-learn
is given the words, and runs L-BFGS until its own test of convergence stops it. A size is that of the weights alone.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from datasets import Dataset

import hf_reprlearn
from benchmarks import peers
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, timed
from hf_reprlearn.training.recipe.plan import load_recipe

RECIPE = "glue/bow"

Rows = list[dict[str, str]]


def datasets(train: Rows, validation: Rows) -> dict[str, Dataset]:
    return {"train_dataset": Dataset.from_list(train), "eval_dataset": Dataset.from_list(validation)}


def training(train: Rows, validation: Rows, test: list[str], folder: Path) -> Turn:
    torch.set_num_threads(1)
    run = partial(hf_reprlearn.train, RECIPE, **datasets(train, validation), output_dir=folder, overwrite=True)
    run(max_steps=1)

    def turn() -> Done:
        seconds = timed(run)
        labels = [each["label"] for each in hf_reprlearn.pipeline(model=folder)(test)]
        return Done(len(train), seconds, (labels, (folder / "model.safetensors").stat().st_size))

    return turn


def comparisons(setting: Setting) -> Iterator[Comparison]:
    files = {f"{split}_file": setting.file(f"banking77/{split}.csv*") for split in ("train", "test")}
    splits = load_recipe(RECIPE, files | {"label_column_name": "category"}).task.load_splits(42, {})
    train = splits.train.shuffle(seed=0, keep_in_memory=True).to_list()[: setting.size(len(splits.train))]
    validation, test, folder = splits.validation.to_list(), splits.test.to_list(), setting.folder / "ours"
    tokenizer = hf_reprlearn.build_trainer(RECIPE, **datasets(train, validation), output_dir=folder).processing_class

    def words(rows: Rows) -> list[str]:
        return [" ".join(map(str, ids)) for ids in tokenizer([row["text"] for row in rows])["input_ids"]]

    def score(answer: tuple[list[str], int], _: object) -> str:
        right = sum(label == row["label"] for label, row in zip(answer[0], test, strict=True))
        return f"test accuracy {100 * right / len(test):.2f}, {answer[1] / 1e6:.1f} MB"

    ours = partial(training, train, validation, [row["text"] for row in test], folder)
    theirs = partial(peers.logistic_regression, words(train), [row["label"] for row in train], words(test))
    yield Comparison("Bag of words, training", "texts", {OURS: Side(ours), "scikit-learn": Side(theirs)}, 3, score)
