"""The splits on which the models of a comparison are scored."""

import dataclasses
import logging
from collections.abc import Collection, Mapping
from typing import Any

from datasets import Dataset

from hf_reprlearn.analysis.comparison.arguments import ComparisonArguments
from hf_reprlearn.analysis.task_detection import Labelled, load_labelled
from hf_reprlearn.data.arrow import iter_column, iter_rows, select_rows, write_dataset
from hf_reprlearn.data.folds import NO_FOLD
from hf_reprlearn.data.labels.matching import match_labels, renamed
from hf_reprlearn.data.seen import SeenExamples
from hf_reprlearn.data.splits import NO_VALIDATION
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.classification.scoring import text_scorer
from hf_reprlearn.tasks.scoring import Scorer
from hf_reprlearn.tasks.tagging.data import TaggingReader
from hf_reprlearn.tasks.tagging.raw_text import RAW
from hf_reprlearn.tasks.tagging.scoring import WordClassScorer, span_scorer
from hf_reprlearn.text.messages import listed
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, scheme_of, split_tag
from hf_reprlearn.training.recipe.plan import refuse_folds_with_hold_out

logger = logging.getLogger(__name__)

OTHER = "other_test"

_HELD_OUT = 0.2  # twice a run's usual share, since a test on few examples finds no difference
_LEAST_HELD_OUT = 200
_FOLDS = 5


def load_compared(
    task: type[Task], of_data: Mapping[str, Any], seed: int, seen: SeenExamples, holds_out: bool
) -> Labelled:
    """Read the data. If it is small and has no validation split, or on request, divide it into folds.

    The validation split is then made of the folds' examples, which are training examples too.

    Args:
        task: Reads the data.
        of_data: The data keys.
        seed: Decides the hold-out or the folds.
        seen: What the encoder was trained on.
        holds_out: Whether even small data is to have a hold-out.
    """
    refuse_folds_with_hold_out(of_data, of_data)
    least = 0 if holds_out or of_data.get("cross_validation") == 0 else _LEAST_HELD_OUT
    keys = {"validation_fraction": _HELD_OUT, **of_data, "min_validation_examples": least}
    data = load_labelled(task, keys, seed, seen)
    splits, reader = data.splits, task.reader_class(data.task.arguments)
    if splits.validation is not None:
        if splits.folds is not None:
            raise UserError(f"Models are compared on {splits.sources['validation']}. Leave out --cross_validation.")
        splits.description["validation"].pop("too_few", None)
        return data
    if data.task.arguments.cross_validation == 0:
        raise UserError("With --cross_validation 0 and --validation_fraction 0, nothing is scored. Leave one out.")
    count = data.task.arguments.cross_validation or _FOLDS
    if splits.folds is None:
        splits = reader.with_folds(splits, count, seed, seen)
    scored = select_rows(splits.train, splits.folds != NO_FOLD)
    logger.info("Each model is scored by cross-validation, in %d folds of %d examples in all.", count, len(scored))
    del splits.description[NO_VALIDATION]
    splits.description["validation"] = {"source": splits.sources["train"], **reader.sizes(scored), "folds": count}
    return Labelled(data.task, dataclasses.replace(splits, validation=scored))


def scorers_of(data: Labelled, arguments: ComparisonArguments) -> dict[str, Scorer]:
    """Return a scorer for "validation", and for "test" and "other_test" if there are such."""
    named = {"validation": data.splits.validation, "test": data.splits.test}
    scorers = {name: scorer_of(data, rows, arguments.metric) for name, rows in named.items() if rows is not None}
    if arguments.other_test_file is not None:
        scorers[OTHER] = (_other_tags if data.tags_words else _other_texts)(data, arguments)
    return scorers


def scorer_of(data: Labelled, dataset: Dataset, metric: str | None) -> Scorer:
    """Return the scorer of some examples that have the labels of the training data."""
    if not data.tags_words:
        return text_scorer(dataset, metric, data.splits.problem.type, data.splits.problem.labels)
    if scheme_of(data.splits.tags):
        return span_scorer(dataset, metric, data.task.arguments)
    return WordClassScorer(dataset, metric)


def _other_texts(data: Labelled, arguments: ComparisonArguments) -> Scorer:
    own = data.splits.problem
    reading = dataclasses.replace(data.task.arguments, test_file=arguments.other_test_file, rename_labels=None)
    examples = LabelledReader(reading, own.type).load_examples("test")
    dataset, problem = examples.dataset, examples.problem
    if problem.is_pair != own.is_pair:
        raise UserError(f"Of {arguments.other_test_file} and the training data, only one has pairs of texts.")
    names = _checked(arguments.other_names, problem.labels, own.labels)
    rest = [label for label in problem.labels if label not in names]
    names |= match_labels(rest, own.labels, flag="other_labels")
    return text_scorer(renamed(dataset, names), arguments.metric, own.type, own.labels)


def _other_tags(data: Labelled, arguments: ComparisonArguments) -> Scorer:
    """Score `other_test_file` on the types that it shares with the training data. The others are left out."""
    path, scheme = arguments.other_test_file, scheme_of(data.splits.tags)
    reading = dataclasses.replace(data.task.arguments, test_file=path, tag_scheme=scheme or "keep")
    dataset = TaggingReader(reading).load_split("test")

    def kind(tag: str) -> str:
        return split_tag(tag)[1] if scheme else tag

    found = {kind(tag) for tags in iter_column(dataset, "tags") for tag in tags} - {"", UNKNOWN_TAG}
    known = {kind(tag) for tag in data.splits.tags} - {""}
    by_case = {name.casefold(): name for name in known}
    names = {name: name if name in known else by_case.get(name.casefold(), "") for name in found}
    names = {old: new for old, new in (names | _checked(arguments.other_names, found, known)).items() if new}
    if not names:
        raise UserError(
            f"{path} has {listed(sorted(found))}, and the training data has {listed(sorted(known))}. Say which are "
            f"the same, as in --other_labels {min(found, default='A')}={min(known)}."
        )
    shared = sorted(set(names.values()))
    logger.info("%s is scored on %s.", path, listed(shared))
    data.splits.description[OTHER] = {"types": shared, "types_left_out": sorted(found - names.keys())}

    def rewritten(tag: str) -> str:
        if kind(tag) in names:
            return tag[: -len(kind(tag))] + names[kind(tag)]
        return OUTSIDE if scheme and tag != UNKNOWN_TAG else UNKNOWN_TAG

    def with_shared_types(row: dict[str, Any]) -> dict[str, Any]:
        if RAW in row:
            types = names | {UNKNOWN_TAG: UNKNOWN_TAG}
            row[RAW]["spans"] = [span | {"type": types.get(span["type"], "")} for span in row[RAW]["spans"]]
        return row | {"tags": list(map(rewritten, row["tags"]))}

    dataset = write_dataset(map(with_shared_types, iter_rows(dataset)), dataset.features)
    if scheme is None:
        return WordClassScorer(dataset, arguments.metric)
    return span_scorer(dataset, arguments.metric, data.task.arguments, shared)


def _checked(names: Mapping[str, str], found: Collection[str], known: Collection[str]) -> dict[str, str]:
    for old, new in names.items():
        for name, among, owner in ((old, found, "--other_test_file"), (new, known, "training data")):
            if name not in among:
                raise UserError(
                    f"--other_labels names {name!r}, but the {owner} has only {listed(sorted(among))}."
                    f"{suggestion(name, among)}"
                )
    return dict(names)
