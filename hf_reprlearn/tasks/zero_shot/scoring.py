"""Scoring zero-shot classification on labelled texts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from datasets import ClassLabel, Dataset, Features, List
from numpy.typing import NDArray
from tqdm.auto import tqdm
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset
from hf_reprlearn.data.labels.matching import match_labels, renamed
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.metrics.classification import score_classes, score_label_sets
from hf_reprlearn.metrics.significance import Counts
from hf_reprlearn.options import as_list
from hf_reprlearn.tasks.scoring import Predictions, Scorer
from hf_reprlearn.tasks.zero_shot.predictor import ZeroShotParameters, classifier_of
from hf_reprlearn.text.messages import listed


def with_candidates(dataset: Dataset, found: Sequence[str], candidates: list[str]) -> Dataset:
    """Add the column `label_ids`: each example's places among the `candidates`, which the column's feature lists."""
    known = {name.casefold() for name in candidates}
    if unknown := [label for label in found if label.casefold() not in known]:
        raise UserError(
            f"The data has the class {listed(unknown)}, which is not among the candidates: {listed(candidates)}."
            f"{suggestion(unknown[0], candidates)} Add it, or pass --rename_labels."
        )
    places = {name: place for place, name in enumerate(candidates)}
    rows = iter_rows(renamed(dataset, match_labels(found, candidates)))
    return write_dataset(
        (row | {"label_ids": [places[name] for name in as_list(row["label"])]} for row in rows),
        Features(**dataset.features, label_ids=List(ClassLabel(names=candidates))),
    )


class ZeroShotScorer(Scorer):
    """Scores the best class, or if the data has sets of labels, the classes whose probability is over one half.

    Args:
        dataset: What `with_candidates` returns.
        options: The fields of `ZeroShotParameters`, except `multi_label`.
    """

    metrics = ("accuracy",)

    def __init__(self, dataset: Dataset, options: Mapping[str, Any]) -> None:
        super().__init__(dataset, None)
        self.labels = np.array(dataset.features["label_ids"].feature.names, object)
        self.has_sets = isinstance(dataset.features["label"], List)
        candidates = {"candidate_labels": options["candidate_labels"] or self.labels.tolist()}
        self.parameters = ZeroShotParameters(**{**options, **candidates}, multi_label=self.has_sets)

    def probabilities(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
    ) -> tuple[NDArray[np.float64], int]:
        """Return `(examples, classes)` probabilities, and how many texts were cut."""
        texts = tqdm(iter_column(self.dataset, "text"), "Scoring", len(self.dataset), leave=False, disable=None)
        _, rows, are_cut = zip(*classifier_of(model, tokenizer).stream(texts, self.parameters), strict=True)
        return np.stack(rows), int(sum(are_cut))

    def scores(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        """Return the metrics that a trained classifier would get."""
        (found, cut), labels = self.probabilities(model, tokenizer), self.labels.tolist()
        gold = np.zeros(found.shape, bool)
        for row, places in zip(gold, iter_column(self.dataset, "label_ids"), strict=True):
            row[places] = True
        if self.has_sets:
            scores = score_label_sets(found > 0.5, gold, labels)
        else:
            scores = score_classes(found.argmax(1), gold.argmax(1), labels)
        return scores | {"examples": len(found)} | ({"truncated": cut} if self.parameters.truncation else {})

    def predict(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Predictions:
        found = self.probabilities(model, tokenizer)[0]
        if self.has_sets:
            sureness = np.maximum(found, 1 - found).mean(1)
            return Predictions([self.labels[row].tolist() for row in found > 0.5], sureness.tolist())
        return Predictions(self.labels[found.argmax(1)].tolist(), found.max(1).tolist())

    def counts(self, given: Sequence[Any]) -> Counts:
        return np.array([(not self.severity(*pair, 1), 1) for pair in zip(self.gold, given, strict=True)], float)

    def severity(self, gold: Any, given: Any, confidence: Any) -> float:
        return confidence * len(set(as_list(gold)) ^ set(as_list(given)))
