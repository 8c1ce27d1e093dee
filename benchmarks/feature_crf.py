"""`conll2000/feature-crf` beside python-crfsuite.

Both get the same sentences, tag scheme and features, and a Gaussian prior of variance 1. CRFsuite runs L-BFGS until its
own test of convergence stops it, and ours runs the recipe. Only training counts, and both use one thread.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset

import hf_reprlearn
from benchmarks import peers
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn
from hf_reprlearn.metrics.tagging import score_tags
from hf_reprlearn.training.recipe.plan import load_recipe

RECIPE, SENTENCES = "conll2000/feature-crf", 2000


def training(data: dict[str, Any], test: list[list[str]], folder: Path) -> Turn:
    torch.set_num_threads(1)
    run, words = {"output_dir": folder, "overwrite": True, **data}, sum(map(len, data["train_dataset"]["tokens"]))
    hf_reprlearn.train(RECIPE, max_steps=1, **run)

    def turn() -> Done:
        model, tokenizer, results = hf_reprlearn.train(RECIPE, **run)
        tags = [each.tags for each in hf_reprlearn.Tagger(model, tokenizer)(test)]
        return Done(words, results["train_seconds"], tags)

    return turn


def comparisons(setting: Setting) -> Iterator[Comparison]:
    splits = load_recipe(RECIPE, {"data_dir": setting.data / "conll2000"}).task.load_splits(42, {})
    train, test = splits.train.to_list()[: setting.size(SENTENCES)], splits.test.to_list()
    data = {"train_dataset": Dataset.from_list(train), "eval_dataset": Dataset.from_list(splits.validation.to_list())}
    data["allow_unseen_tags"] = True
    templates = hf_reprlearn.build_trainer(RECIPE, **data, output_dir=setting.folder / "ours").model.config.templates

    def features(rows: list[dict[str, list[str]]]) -> list[list[list[str]]]:
        return [[list(map(str, word)) for word in templates.features(row["tokens"])] for row in rows]

    def score(tags: list[list[str]], _: object) -> str:
        return f"test F1 {100 * score_tags(tags, [row['tags'] for row in test])['f1']:.2f}"

    theirs = partial(peers.crfsuite, features(train), [row["tags"] for row in train], features(test), setting.folder)
    ours = partial(training, data, [row["tokens"] for row in test], setting.folder / "ours")
    yield Comparison("Traditional CRF, training", "words", {OURS: Side(ours), "CRFsuite": Side(theirs)}, 2, score)
