"""Train `conll2000/feature-crf` beside python-crfsuite with the same features, and print a Markdown table.

    python benchmarks/feature_crf.py CONLL2000_FOLDER

Both sides get the same training sentences, tag scheme and features, and a Gaussian prior of variance 1. CRFsuite runs
L-BFGS until its own test of convergence stops it. "Whole" includes listing the features, and for ours also reading the
files, scoring and saving. Both use one thread.
"""

import argparse
import tempfile
import time

import pycrfsuite
import torch

import hf_reprlearn
from hf_reprlearn.metrics.tagging import score_tags
from hf_reprlearn.training.recipe import load_recipe

RECIPE = "conll2000/feature-crf"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir")
    data = vars(parser.parse_args())
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        model, _, results = hf_reprlearn.train(RECIPE, output_dir=folder, **data)
        ours = (results["metrics"]["test"]["f1"], results["train_seconds"], time.perf_counter() - start)

        splits, templates = load_recipe(RECIPE, data).task.load_splits(results["seed"], {}), model.config.templates

        def features(row: dict) -> list[list[str]]:
            return [list(map(str, own)) for own in templates.features(row["tokens"])]

        start, trainer = time.perf_counter(), pycrfsuite.Trainer(params={"c2": 0.5}, verbose=False)
        for row in splits.train:
            trainer.append(features(row), row["tags"])
        listed = time.perf_counter()
        trainer.train(f"{folder}/crfsuite")
        end, tagger = time.perf_counter(), pycrfsuite.Tagger()
        tagger.open(f"{folder}/crfsuite")
        f1 = score_tags([tagger.tag(features(row)) for row in splits.test], list(splits.test["tags"]))["f1"]
    print("| Model | Test F1 | Training, s | Whole, s |\n|---|---:|---:|---:|")
    for name, (score, training, whole) in {"python-crfsuite": (f1, end - listed, end - start), "Ours": ours}.items():
        print(f"| {name} | {100 * score:.2f} | {training:.0f} | {whole:.0f} |")


if __name__ == "__main__":
    main()
