"""The splits on which the models of a comparison are scored."""

import dataclasses
import logging
from collections.abc import Collection, Mapping
from typing import Any

from hf_reprlearn.analysis.comparison.arguments import ComparisonArguments
from hf_reprlearn.analysis.task_detection import Labelled
from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset
from hf_reprlearn.data.labels.matching import match_labels, renamed
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.classification.scoring import text_scorer
from hf_reprlearn.tasks.scoring import Scorer
from hf_reprlearn.tasks.tagging.data import TaggingReader
from hf_reprlearn.tasks.tagging.raw_text import RAW
from hf_reprlearn.tasks.tagging.scoring import WordClassScorer, span_scorer
from hf_reprlearn.text.messages import listed
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, scheme_of, split_tag

logger = logging.getLogger(__name__)

OTHER = "other_test"


def scorers_of(data: Labelled, arguments: ComparisonArguments) -> dict[str, Scorer]:
    """Return a scorer for "validation", and for "test" and "other_test" if there are such."""
    splits, metric = data.splits, arguments.metric
    named = {"validation": splits.validation, "test": splits.test}
    scorers: dict[str, Scorer] = {}
    for name, dataset in named.items():
        if dataset is None:
            continue
        if not data.tags_words:
            scorers[name] = text_scorer(dataset, metric, splits.problem.type, splits.problem.labels)
        elif scheme_of(splits.tags):
            scorers[name] = span_scorer(dataset, metric, data.task.arguments)
        else:
            scorers[name] = WordClassScorer(dataset, metric)
    if arguments.other_test_file is not None:
        scorers[OTHER] = (_other_tags if data.tags_words else _other_texts)(data, arguments)
    return scorers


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
