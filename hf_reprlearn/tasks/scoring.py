"""A model's answer to each example of a split, and what the answers come to."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_blocks, iter_column
from hf_reprlearn.data.labels.problems import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.significance import Counts, Score, macro_f1, pearson, share
from hf_reprlearn.metrics.tagging import paired_spans
from hf_reprlearn.modeling.base import label_names
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.classification.predictor import run_on
from hf_reprlearn.tasks.classification.task import TextClassification
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.tagging.task import TokenClassification
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.text.quoting import example_text, shortened
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, scheme_of, spans_from_tags, split_tag

ERROR_COLUMNS = ("example", "text", "expected", "given")

_MOST_ERRORS = 10
_MOST_CLASSES = 25
_MOST_CHARACTERS = 600


class Answers(NamedTuple):
    """For each example the `given` answer, in the form of its label, and how `sure` the model is of it."""

    given: list[Any]
    sure: list[Any]


class Judge(ABC):
    """Scores answers to one split. `metrics` are the names that it knows, of which the first is the usual one."""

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
        return {"accuracy": share, "pearson": pearson}.get(self.metric, macro_f1)

    @abstractmethod
    def ask(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Answers: ...

    @abstractmethod
    def counts(self, given: Sequence[Any]) -> Counts:
        """Return a row for each example, whose sums `score` takes."""

    @abstractmethod
    def harm(self, gold: Any, given: Any, sure: Any) -> float:
        """How bad an answer is, and 0 if it is right."""

    def classes(self, given: Sequence[Any]) -> Iterable[tuple[str, str]]:
        """Pair each expected class with the given one, if there is one class for each thing."""
        return ()

    def shown(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        """Return an example's text, its expected answer and the given one."""
        return example_text(row), row["label"], given

    def is_constant(self, answers: Answers) -> bool:
        """Whether every example, or every word, has got the same answer."""
        given = chain.from_iterable(answers.given) if self.column == "tags" else answers.given
        return len(set(map(str, given))) == 1

    def errors(self, answers: Answers) -> Iterator[dict[str, Any]]:
        """Stream the wrong answers from the worst on, each with its example's number from 1."""
        harms = np.array([self.harm(*each) for each in zip(self.gold, *answers, strict=True)])
        for place in np.argsort(-harms, kind="stable")[: np.count_nonzero(harms)].tolist():
            values = place + 1, *self.shown(self.dataset[place], answers.given[place])
            yield dict(zip(ERROR_COLUMNS, values, strict=True))

    def worst(self, answers: Answers) -> list[dict[str, Any]]:
        errors = islice(self.errors(answers), _MOST_ERRORS)
        return [{key: _cut(error[key]) for key in ERROR_COLUMNS[1:]} for error in errors]

    def confusion(self, answers: Answers) -> dict[str, Any] | None:
        """Rows are the expected classes, and columns the given ones. Of very many, the most frequent are kept."""
        pairs = Counter(self.classes(answers.given))
        uses = Counter[str]()
        for pair, count in pairs.items():
            uses.update(dict.fromkeys(pair, count))
        labels = sorted(label for label, _ in uses.most_common(_MOST_CLASSES))
        counts = [[pairs[gold, given] for given in labels] for gold in labels]
        return {"labels": labels, "counts": counts, "left_out": len(uses) - len(labels)} if pairs else None


def _cut(value: object) -> str:
    text = ", ".join(value) if isinstance(value, list) else f"{value:.4g}" if isinstance(value, float) else str(value)
    return shortened(text, _MOST_CHARACTERS)


class Classes(Judge):
    metrics: tuple[str, ...] = ("accuracy", "macro_f1")

    def __init__(self, dataset: Dataset, metric: str | None, labels: Sequence[str]) -> None:
        super().__init__(dataset, metric)
        self.labels = np.array(labels, object)

    def ask(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Answers:
        sure, best = run_on(TextRunner(model, tokenizer), self.dataset).softmax(1).max(1)
        return Answers(list(map(label_names(model.config).__getitem__, best.tolist())), sure.tolist())

    def marks(self, answers: Sequence[Any]) -> Any:
        """`(examples, labels)`: which classes each answer has."""
        return np.array(answers, object)[:, None] == self.labels

    def counts(self, given: Sequence[Any]) -> Counts:
        if self.metric == "accuracy":
            return np.array([(gold == each, 1) for gold, each in zip(self.gold, given, strict=True)], float)
        expected, found = self.marks(self.gold).astype(float), self.marks(given).astype(float)
        parts = expected * found, expected + found
        return np.hstack([part.sum(1, keepdims=True) for part in parts] if self.metric == "f1" else parts)

    def harm(self, gold: Any, given: Any, sure: Any) -> float:
        return sure * (gold != given)

    def classes(self, given: Sequence[Any]) -> Iterable[tuple[str, str]]:
        return zip(self.gold, given, strict=True)


class LabelSets(Classes):
    metrics = ("f1", "macro_f1")

    def ask(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Answers:
        logits, labels = run_on(TextRunner(model, tokenizer), self.dataset), np.array(label_names(model.config), object)
        return Answers([labels[row].tolist() for row in logits.numpy() > 0], logits.abs().sigmoid().mean(1).tolist())

    def marks(self, answers: Sequence[Any]) -> Any:
        return np.array([[label in each for label in self.labels] for each in map(set, answers)])

    def harm(self, gold: Any, given: Any, sure: Any) -> float:
        return sure * len(set(gold) ^ set(given))

    def classes(self, given: Sequence[Any]) -> Iterable[tuple[str, str]]:
        return ()


class Numbers(Judge):
    metrics = ("pearson",)

    def ask(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Answers:
        return Answers(run_on(TextRunner(model, tokenizer), self.dataset)[:, 0].tolist(), [1] * len(self.gold))

    def counts(self, given: Sequence[Any]) -> Counts:
        x, y = (np.array(side, float) - np.mean(self.gold) for side in (given, self.gold))
        return np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1)

    def harm(self, gold: Any, given: Any, sure: Any) -> float:
        return abs(gold - given)


class WordClasses(Judge):
    """A sentence is one example, since its words are not independent."""

    metrics: tuple[str, ...] = ("accuracy",)
    column = "tags"

    def ask(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Answers:
        tagger, in_context = Tagger(model, tokenizer), getattr(model.config, "document_context", False)
        blocks = iter_blocks(self.dataset)
        found = [each for b in blocks for each in tagger(b["tokens"], b["document_id"] if in_context else None, True)]
        return Answers([tags for tags, _ in found], [np.round(sure or [], 3).tolist() for _, sure in found])

    def named(self, tag: str) -> str:
        return tag

    def pairs(self, gold: Sequence[str], given: Sequence[str]) -> Iterator[tuple[str, str]]:
        return ((self.named(a), self.named(b)) for a, b in zip(gold, given, strict=True) if a != UNKNOWN_TAG)

    def counts(self, given: Sequence[Any]) -> Counts:
        rows = ([a == b for a, b in self.pairs(*both)] for both in zip(self.gold, given, strict=True))
        return np.array([(sum(row), len(row)) for row in rows], float)

    def harm(self, gold: Any, given: Any, sure: Any) -> float:
        return sum(weight for a, b, weight in zip(gold, given, sure, strict=True) if a not in (b, UNKNOWN_TAG))

    def classes(self, given: Sequence[Any]) -> Iterable[tuple[str, str]]:
        return (pair for both in zip(self.gold, given, strict=True) for pair in self.pairs(*both))

    def shown(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        wrong = [at for at, tag in enumerate(row["tags"]) if tag not in (given[at], UNKNOWN_TAG)]
        expected, found = ([f"{row['tokens'][at]}/{tags[at]}" for at in wrong] for tags in (row["tags"], given))
        return " ".join(row["tokens"]), expected, found


class Spans(WordClasses):
    """Given spans of other types than `types`, if there are such, count neither as right nor as wrong."""

    metrics = ("f1",)

    def __init__(self, dataset: Dataset, metric: str | None, strict: bool, types: Sequence[str] | None = None) -> None:
        super().__init__(dataset, metric)
        self.strict = strict
        self.types = types

    def named(self, tag: str) -> str:
        return split_tag(tag)[1] or OUTSIDE

    def counts(self, given: Sequence[Any]) -> Counts:
        if self.types is not None:
            given = [[tag if self.named(tag) in self.types else OUTSIDE for tag in tags] for tags in given]
        pairs = paired_spans(given, self.gold, self.strict)
        return np.array([(len(found & expected), len(found) + len(expected)) for found, expected in pairs], float)

    def harm(self, gold: Any, given: Any, sure: Any) -> float:
        differ = set(spans_from_tags(gold)) ^ set(spans_from_tags(given))
        return sum(min(sure[start:end]) for start, end, _ in differ if UNKNOWN_TAG not in gold[start:end])

    def shown(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        def listed(tags: Sequence[str]) -> list[str]:
            return [f"{' '.join(row['tokens'][start:end])} ({name})" for start, end, name in spans_from_tags(tags)]

        return " ".join(row["tokens"]), listed(row["tags"]), listed(given)


def judge_of_model(task: Task, model: PreTrainedModel, dataset: Dataset) -> Judge | None:
    """Return None for a model that is no tagger and no classifier."""
    labels = label_names(model.config)
    if isinstance(task, TokenClassification):
        return Spans(dataset, None, task.arguments.strict) if scheme_of(labels) else WordClasses(dataset, None)
    if isinstance(task, TextClassification) and task.name == TextClassification.name:
        return judge_of_texts(dataset, None, task.problem_type(model.config), labels)
    return None


def judge_of_texts(dataset: Dataset, metric: str | None, problem_type: str, labels: Sequence[str]) -> Judge:
    if problem_type == REGRESSION:
        return Numbers(dataset, metric)
    return {SINGLE_LABEL: Classes, MULTI_LABEL: LabelSets}[problem_type](dataset, metric, labels)
