"""Scoring a model example by example, for significance tests, confusion matrices and lists of its errors."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.significance import Counts, Score, macro_f1, pearson, share
from hf_reprlearn.text.quoting import example_text, shortened

ERROR_COLUMNS = ("example", "text", "expected", "given")

_MOST_ERRORS = 10
_MOST_CLASSES = 25
_MOST_CHARACTERS = 600


class Predictions(NamedTuple):
    """For each example the prediction that was `given`, in the form of its label, and the model's `confidence`."""

    given: list[Any]
    confidence: list[Any]


class Scorer(ABC):
    """Scores predictions on one split by `metric`, which is one of `metrics` and by default the first."""

    metrics: tuple[str, ...]
    column = "label"

    def __init__(self, dataset: Dataset, metric: str | None) -> None:
        if metric not in (None, *self.metrics):
            raise UserError(f"--metric {metric} does not fit this data. Use {' or '.join(self.metrics)}.")
        self.dataset = dataset
        self.metric = metric or self.metrics[0]
        self.gold = list(iter_column(dataset, self.column))

    @property
    def score(self) -> Score:
        """The function that computes the metric from the column sums of `counts`."""
        return {"accuracy": share, "pearson": pearson}.get(self.metric, macro_f1)

    @abstractmethod
    def predict(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Predictions:
        """Run a model on the split."""

    @abstractmethod
    def counts(self, given: Sequence[Any]) -> Counts:
        """Return the metric's sufficient statistics, a row for each example."""

    @abstractmethod
    def severity(self, gold: Any, given: Any, confidence: Any) -> float:
        """Return how bad a prediction is, to rank the errors. A correct one gets 0."""

    def classes(self, given: Sequence[Any]) -> Iterable[tuple[str, str]]:
        """Return (gold, predicted) classes for a confusion matrix, or nothing for label sets and regression."""
        return ()

    def describe(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        """Return an example's text, its expected answer and the given one."""
        return example_text(row), row["label"], given

    def is_constant(self, predictions: Predictions) -> bool:
        """Whether every example, or every word, has the same prediction."""
        given = chain.from_iterable(predictions.given) if self.column == "tags" else predictions.given
        return len(set(map(str, given))) == 1

    def errors(self, predictions: Predictions) -> Iterator[dict[str, Any]]:
        """Stream the wrong predictions from the worst on, each with its example's number from 1."""
        severities = np.array([self.severity(*each) for each in zip(self.gold, *predictions, strict=True)])
        for place in np.argsort(-severities, kind="stable")[: np.count_nonzero(severities)].tolist():
            values = place + 1, *self.describe(self.dataset[place], predictions.given[place])
            yield dict(zip(ERROR_COLUMNS, values, strict=True))

    def worst(self, predictions: Predictions) -> list[dict[str, Any]]:
        """Return the ten worst errors, shortened for a report."""
        errors = islice(self.errors(predictions), _MOST_ERRORS)
        return [{key: _cut(error[key]) for key in ERROR_COLUMNS[1:]} for error in errors]

    def confusion(self, predictions: Predictions) -> dict[str, Any] | None:
        """Rows are the expected classes, and columns the given ones. Of very many, the most frequent are kept."""
        pairs = Counter(self.classes(predictions.given))
        uses = Counter[str]()
        for pair, count in pairs.items():
            uses.update(dict.fromkeys(pair, count))
        labels = sorted(label for label, _ in uses.most_common(_MOST_CLASSES))
        counts = [[pairs[gold, given] for given in labels] for gold in labels]
        return {"labels": labels, "counts": counts, "left_out": len(uses) - len(labels)} if pairs else None


def _cut(value: object) -> str:
    text = ", ".join(value) if isinstance(value, list) else f"{value:.4g}" if isinstance(value, float) else str(value)
    return shortened(text, _MOST_CHARACTERS)
