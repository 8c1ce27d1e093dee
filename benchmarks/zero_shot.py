"""Zero-shot classification with a sentence encoder, as Markdown tables.

    python -m benchmarks.zero_shot DATA_FOLDER validation
    python -m benchmarks.zero_shot DATA_FOLDER test

The folder has `banking77`, `clinc150` and `ag_news`. "validation" compares templates, scales and midpoints, on every
fifth text of Banking77's training data, CLINC150's validation data, and the first 600 articles of AG News. "test"
scores the defaults on the two test sets, and on the last 2,000 of those articles.
"""

import argparse
import csv
import gzip
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from scipy.special import log_softmax

import hf_reprlearn
from hf_reprlearn.metrics.calibration import Answers, calibration_error
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.zero_shot.predictor import SCALE
from hf_reprlearn.text.class_names import as_words

TEMPLATES = ("{}", "{}.", "This example is {}.", "This text is about {}.", "Topic: {}")
SCALES, MIDPOINTS = (5, 10, 15, 20, 25, 30, 40), (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7)


def corpora(folder: Path, split: str) -> dict[str, Dataset]:
    def read(name: str, own: str) -> Dataset:
        return LabelledReader(LabelledArguments(data_dir=str(folder / name))).load_split(own)

    topics, path = (folder / "ag_news/classes.txt").read_text().split(), next(folder.glob("ag_news/test.csv*"))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        news = [{"text": f"{title}. {lead}", "label": topics[int(at) - 1]} for at, title, lead in csv.reader(file)]
    is_test = split == "test"
    return {
        "Banking77": read("banking77", "test") if is_test else read("banking77", "train").shard(5, 0, contiguous=False),
        "CLINC150": read("clinc150", split),
        "AG News": Dataset.from_list(news[-2000:] if is_test else news[:600]),
    }


def compare_settings(model: str, data: dict[str, Dataset]) -> None:
    cosines, gold = {}, {}
    for name, dataset in data.items():
        labels = np.array(sorted(set(dataset["label"])))
        gold[name] = np.array(dataset["label"])[:, None] == labels  # (texts, classes)
        hypotheses = [template.format(as_words(label)) for template in TEMPLATES for label in labels.tolist()]
        vectors = hf_reprlearn.embed(model, [*hypotheses, *dataset["text"]])
        classes, texts = np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), [len(hypotheses)])
        cosines[name] = dict(zip(TEMPLATES, np.split(texts @ classes.T, len(TEMPLATES), axis=1), strict=True))

    def table(title: str, settings: Iterable[Any], measure: Callable[[Any, Any, Any], float]) -> None:
        print(f"\n| {title} | {' | '.join(data)} | Mean |\n|---|{'---:|' * (len(data) + 1)}")
        for setting in settings:
            row = [measure(cosines[name], gold[name], setting) for name in data]
            print(f"| {setting} | {' | '.join(f'{value:.3f}' for value in [*row, np.mean(row)])} |")

    def f1(found: Any, right: Any) -> float:
        return 2 * (found & right).sum() / (found.sum() + right.sum())

    def balanced(found: Any, right: Any) -> float:
        return (found[right].mean() + 1 - found[~right].mean()) / 2

    table("Accuracy by template", TEMPLATES, lambda of, right, each: np.mean(of[each].argmax(1) == right.argmax(1)))
    table("Log loss by scale", SCALES, lambda of, right, each: -log_softmax(each * of["{}"], 1)[right].mean())
    table("Balanced accuracy by midpoint", MIDPOINTS, lambda of, right, each: balanced(of["{}"] > each, right))
    table("F1 of independent classes by midpoint", MIDPOINTS, lambda of, right, each: f1(of["{}"] > each, right))


def score_defaults(model: str, data: dict[str, Dataset]) -> None:
    classify = hf_reprlearn.pipeline("zero-shot-classification", model)
    print(f"| Data | Texts | Classes | Accuracy | Calibration error at scale {SCALE:g} |\n|---|---:|---:|---:|---:|")
    for name, dataset in data.items():
        results = classify(dataset["text"], labels := sorted(set(dataset["label"])))
        is_right = np.array([each["labels"][0] for each in results]) == np.array(dataset["label"])
        error = calibration_error(Answers(np.array([each["scores"][0] for each in results]), is_right))
        print(f"| {name} | {len(dataset):,} | {len(labels)} | {100 * is_right.mean():.1f} | {error:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("split", choices=["validation", "test"])
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    given = parser.parse_args()
    (score_defaults if given.split == "test" else compare_settings)(given.model, corpora(given.data_dir, given.split))


if __name__ == "__main__":
    main()
