"""Scoring a tagger sentence by sentence."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from datasets import Dataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_blocks
from hf_reprlearn.metrics.significance import Counts
from hf_reprlearn.metrics.tagging import paired_spans
from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.tasks.scoring import Predictions, Scorer
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.tagging.raw_scoring import RawSpanScorer
from hf_reprlearn.tasks.tagging.raw_text import has_raw_text
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, scheme_of, spans_from_tags, split_tag


class WordClassScorer(Scorer):
    """Scores the class of each word. A sentence is one example, since its words are not independent."""

    metrics: tuple[str, ...] = ("accuracy",)
    column = "tags"

    def __init__(self, dataset: Dataset, metric: str | None, names_file: str | None = None) -> None:
        super().__init__(dataset, metric)
        self.names_file = names_file

    def predict(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Predictions:
        tagger, blocks = Tagger(model, tokenizer, names_file=self.names_file), iter_blocks(self.dataset)
        in_context = tagger.document_context
        found = [each for b in blocks for each in tagger(b["tokens"], b["document_id"] if in_context else None, True)]
        return Predictions(
            [tags for tags, _ in found], [np.round(confidence or [], 3).tolist() for _, confidence in found]
        )

    def class_of(self, tag: str) -> str:
        return tag

    def pairs(self, gold: Sequence[str], given: Sequence[str]) -> Iterator[tuple[str, str]]:
        return ((self.class_of(a), self.class_of(b)) for a, b in zip(gold, given, strict=True) if a != UNKNOWN_TAG)

    def counts(self, given: Sequence[Any]) -> Counts:
        rows = ([a == b for a, b in self.pairs(*both)] for both in zip(self.gold, given, strict=True))
        return np.array([(sum(row), len(row)) for row in rows], float)

    def severity(self, gold: Any, given: Any, confidence: Any) -> float:
        return sum(weight for a, b, weight in zip(gold, given, confidence, strict=True) if a not in (b, UNKNOWN_TAG))

    def classes(self, given: Sequence[Any]) -> Iterable[tuple[str, str]]:
        return (pair for both in zip(self.gold, given, strict=True) for pair in self.pairs(*both))

    def describe(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        wrong = [at for at, tag in enumerate(row["tags"]) if tag not in (given[at], UNKNOWN_TAG)]
        expected, found = ([f"{row['tokens'][at]}/{tags[at]}" for at in wrong] for tags in (row["tags"], given))
        return " ".join(row["tokens"]), expected, found


class SpanScorer(WordClassScorer):
    """Scores spans. With `types`, a predicted span of any other type counts neither as right nor as wrong."""

    metrics = ("f1",)

    def __init__(
        self,
        dataset: Dataset,
        metric: str | None,
        strict: bool,
        types: Sequence[str] | None = None,
        names_file: str | None = None,
    ) -> None:
        super().__init__(dataset, metric, names_file)
        self.strict = strict
        self.types = types

    def class_of(self, tag: str) -> str:
        return split_tag(tag)[1] or OUTSIDE

    def counts(self, given: Sequence[Any]) -> Counts:
        if self.types is not None:
            given = [[tag if self.class_of(tag) in self.types else OUTSIDE for tag in tags] for tags in given]
        pairs = paired_spans(given, self.gold, self.strict)
        return np.array([(len(found & expected), len(found) + len(expected)) for found, expected in pairs], float)

    def severity(self, gold: Any, given: Any, confidence: Any) -> float:
        differ = set(spans_from_tags(gold)) ^ set(spans_from_tags(given))
        return sum(min(confidence[start:end]) for start, end, _ in differ if UNKNOWN_TAG not in gold[start:end])

    def describe(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        def listed(tags: Sequence[str]) -> list[str]:
            return [f"{' '.join(row['tokens'][start:end])} ({name})" for start, end, name in spans_from_tags(tags)]

        return " ".join(row["tokens"]), listed(row["tags"]), listed(given)


def tagging_scorer(task: Any, model: PreTrainedModel, dataset: Dataset) -> Scorer:
    """Return the scorer of a tagger: of spans if its tags follow a scheme, and otherwise of word classes."""
    if has_raw_text(dataset) or scheme_of(label_names(model.config)):
        return span_scorer(dataset, None, task.arguments, names_file=task.arguments.names_file)
    return WordClassScorer(dataset, None, task.arguments.names_file)


def span_scorer(
    dataset: Dataset,
    metric: str | None,
    arguments: Any,
    types: Sequence[str] | None = None,
    names_file: str | None = None,
) -> Scorer:
    """Score spans in the raw text if the data has it, and otherwise over its words."""
    if has_raw_text(dataset):
        return RawSpanScorer(dataset, metric, arguments, types, names_file)
    return SpanScorer(dataset, metric, arguments.strict, types, names_file)
