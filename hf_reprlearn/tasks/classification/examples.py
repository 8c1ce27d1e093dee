"""From a table to a `Dataset` of `text`, `text_pair` or `choices`, and `label`."""

import json
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.arrow import iter_rows, storing, write_dataset
from hf_reprlearn.data.labels.column import Labels, Meaning, listed
from hf_reprlearn.data.labels.problems import MULTI_LABEL, MULTIPLE_CHOICE, PAIRS, REGRESSION, SINGLE_LABEL, Problem
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.columns import NO_PREFERENCE, Preferred
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Row, Table, empty
from hf_reprlearn.formats.texts import joined_rows, warn_if_joined
from hf_reprlearn.tasks.classification.arguments import LabelledArguments, column_names
from hf_reprlearn.tasks.classification.benchmarks import SICK, LabelledBenchmark
from hf_reprlearn.tasks.classification.layout import Layout, find_layout

logger = logging.getLogger(__name__)

_LABEL_FEATURES = {
    SINGLE_LABEL: Value("string"),
    MULTI_LABEL: List(Value("string")),
    REGRESSION: Value("float64"),
    MULTIPLE_CHOICE: Value("int64"),
}

_POSITIVE_CLASSES = ("entailment", "equivalent", "duplicate")


@dataclass(frozen=True)
class Examples:
    """`places` says where each class that occurs is first seen. `ids` are those of its `Meaning`.

    `origin` is the benchmark that the rows are known to be from, with the number of labelled examples that were read.
    """

    dataset: Dataset
    problem: Problem
    places: dict[str, str] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)
    origin: tuple[LabelledBenchmark, int] | None = None
    record: dict[str, Any] = field(default_factory=dict)  # for the split's description


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read one split.

    `benchmark` is the one that the run names. The table is one of its own if `official`, and otherwise takes its
    classes only if the labels fit them, by name or with `by_id` by number. `like` is the training data.
    """

    arguments: LabelledArguments
    problem_type: str | None = None
    labelled: bool = True
    training: bool = False
    benchmark: LabelledBenchmark | None = None
    official: bool = False
    by_id: bool = True
    like: Examples | None = None
    preferred: Preferred = NO_PREFERENCE
    repairs: Repairs = field(default_factory=Repairs)
    rename: Renaming = field(default_factory=Renaming)

    def open(self, path: str | os.PathLike[str]) -> Table:
        named = Preferred(self.arguments.text_column_names, self.arguments.label_column_name)
        wanted, repairs = named.names + self.preferred.names, self.repairs if self.labelled else None
        return open_table(path, self.arguments.encoding, wanted, self.official, repairs)

    def with_preferred_columns(self, table: Table) -> "Reading":
        found, given = self.preferred.within(table), self.arguments
        texts, label = given.text_column_names or column_names(found.texts), given.label_column_name or found.label
        return replace(self, arguments=replace(given, text_column_names=texts, label_column_name=label))


def load_labelled_file(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    text_column_names: str | Sequence[str] | None = None,
    label_column_name: str | None = None,
    problem_type: str | None = None,
    label_separator: str | None = None,
    list_repairs: bool = False,
) -> Dataset:
    """Read one file. The result has no `label` if the file holds only texts, or withholds its labels."""
    arguments = LabelledArguments(
        encoding=encoding,
        text_column_names=column_names(text_column_names),
        label_column_name=label_column_name,
        problem_type=problem_type,
        label_separator=label_separator,
    )
    reading = Reading(
        arguments=arguments, problem_type=arguments.problem_type, training=True, repairs=Repairs(list_repairs)
    )
    try:
        return read_examples(reading.open(path), reading).dataset
    except columns.NoLabels as error:
        if not error.certain:
            raise
    return read_examples(reading.open(path), replace(reading, labelled=False)).dataset


def _features(layout: Layout, problem_type: str | None = None) -> Features:
    return example_features(layout.is_pair, bool(layout.choices), problem_type)


def example_features(is_pair: bool, has_choices: bool, problem_type: str | None = None) -> Features:
    features = Features(text=Value("string"))
    if is_pair:
        features["text_pair"] = Value("string")
    if has_choices:
        features["choices"] = List(Value("string"))
    if problem_type in _LABEL_FEATURES:
        features["label"] = _LABEL_FEATURES[problem_type]
    return features


def read_examples(table: Table, reading: Reading) -> Examples:
    if reading.official:
        _check_official(table, reading)
    else:
        reading = reading.with_preferred_columns(table)
    layout = find_layout(table, reading.arguments.text_column_names, reading.problem_type)
    if layout.choices:
        reading = replace(reading, problem_type=MULTIPLE_CHOICE)
    reading = _with_benchmark(reading, table, layout)
    benchmark = reading.benchmark
    if reading.labelled and reading.problem_type == PAIRS:
        return _read_pairs(table, layout, reading)
    if reading.labelled:
        return _read_labelled(table, layout, reading)
    problem_type = reading.problem_type or (benchmark.type if benchmark else SINGLE_LABEL)
    ids = list(map(reading.rename, benchmark.labels)) if benchmark and problem_type == SINGLE_LABEL else []
    dataset = write_dataset(map(layout.example, table.read(layout.columns)), _features(layout))
    if not len(dataset):
        raise empty(table.source)
    return Examples(dataset, Problem(problem_type, list(dict.fromkeys(ids)), layout.is_pair), ids=ids)


def _check_official(table: Table, reading: Reading) -> None:
    """Refuse another benchmark's file, and a problem type that the benchmark's labels cannot have."""
    if (named := reading.benchmark) is None:
        return
    if table.benchmark and table.benchmark.folder != named.folder:
        raise UserError(
            f"{table.source} is a file of {table.benchmark.name}, not of {named.name}. Check --task_name and "
            "--data_dir."
        )
    fits = named.type == SINGLE_LABEL or reading.problem_type in (None, named.type)
    if not fits and reading.arguments.label_column_name is None:
        raise UserError(
            f"{named.name} is for {named.type}, not for {reading.problem_type}. Check the model, --task_name and "
            "--problem_type."
        )


def _with_benchmark(reading: Reading, table: Table, layout: Layout) -> Reading:
    """Settle which benchmark, if any, the table belongs to. Its own layout counts for more than the run's name."""
    named, own = reading.benchmark, table.benchmark
    if own is SICK["entailment"] and (reading.problem_type == REGRESSION or named is SICK["relatedness"]):
        own = SICK["relatedness"]
    if reading.official:
        return reading
    if own:
        return replace(reading, benchmark=own, by_id=True)
    return reading if named and named.is_pair == layout.is_pair else replace(reading, benchmark=None)


def _complete(
    table: Table, layout: Layout, reading: Reading, others: list[str]
) -> Iterator[tuple[Row, dict[str, Any]]]:
    """Stream the rows with their examples. A benchmark keeps its empty texts, so that its scores stay comparable."""
    skipped, first, kept = 0, 0, 0
    for row in table.read([*layout.columns, *others]):
        example = layout.example(row)
        if reading.official or table.original or (example["text"] and example.get("text_pair", True)):
            kept += 1
            yield row, example
        else:
            skipped, first = skipped + 1, first if skipped else row.number
    if skipped and not kept:
        raise UserError(f"{table.source} has an empty {listed(layout.texts)} in every row. Check --text_column_names.")
    if skipped:
        logger.warning("Skipped %d rows with an empty text; the first is %s.", skipped, table.place(first))
    if not kept:
        raise empty(table.source)


def _read_pairs(table: Table, layout: Layout, reading: Reading) -> Examples:
    """Every row is a positive pair, except in a benchmark whose labels say which are."""
    classes = reading.benchmark.labels if reading.benchmark and (reading.official or table.benchmark) else ()
    problem = Problem(PAIRS, [], True)
    if positive := next((name for name in _POSITIVE_CLASSES if name in classes), None):
        labelled = _read_labelled(
            table, layout, replace(reading, problem_type=SINGLE_LABEL, like=None, rename=Renaming())
        )
        kept = (row for row in iter_rows(labelled.dataset) if row["label"] == positive)
        dataset, total = write_dataset(kept, _features(layout)), len(labelled.dataset)
        if not len(dataset):
            raise UserError(f"{table.source} has no pair labelled {positive}. Check that it is the data you meant.")
        logger.info("%s: kept the %d of %d pairs labelled %s.", table.source, len(dataset), total, positive)
        return Examples(dataset, problem, origin=labelled.origin)
    if ignored := [name for name in table.columns if name not in layout.columns and columns.is_usual_label(name)]:
        logger.warning(
            "%s: %r is not read; with --problem_type pairs every row is a positive pair.", table.source, ignored[0]
        )

    def examples() -> Iterator[dict[str, Any]]:
        for row, example in _complete(table, layout, reading, []):
            warn_if_joined(table, row)
            yield example

    return Examples(write_dataset(examples(), _features(layout)), problem)


def _read_labelled(table: Table, layout: Layout, reading: Reading) -> Examples:
    """The labels' meaning is known only at the end, so the examples wait on disk."""
    name, benchmark = reading.arguments.label_column_name, reading.benchmark
    if name is None and benchmark and benchmark.label_column in table.columns:
        name = benchmark.label_column
    column = columns.label_column(table, name, layout.columns)
    labels = Labels(table, column, reading.arguments.label_separator, reading.official)
    doubtful: list[tuple[int, list[set[str]]]] = []
    with storing(), tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        for row, example in _complete(table, layout, reading, [column]):
            cell = row.cells.get(column, [] if table.tool else None)
            print(json.dumps([row.number, example, labels.add(cell, row.number)]), file=spool)
            if row.lines:
                at = table.columns.index(column)
                ends = (at, at - len(table.columns))
                doubtful.append((row.number, [{line[end].strip(' "') for end in ends} for line in row.lines]))
        unannotated = labels.settle_export(reading.problem_type)
        labels.check_complete()
        meaning = _meaning(labels, reading)
        for number, lines in doubtful:
            if all(any(labels.could_hold(cell, meaning) for cell in cells) for cells in lines):
                raise UserError(
                    f"{joined_rows(table, number, len(lines))} If they are one text, remove its line breaks."
                )

        def rows() -> Iterator[dict[str, Any]]:
            for number, example, cell in map(json.loads, spool):
                if (cell := tuple(cell) if isinstance(cell, list) else cell) in unannotated:
                    reading.repairs.add("unannotated", table.place(number))
                if (label := meaning.values.get(cell)) is None:
                    continue
                if layout.choices and label >= len(example["choices"]):
                    raise UserError(
                        f"{table.place(number)} has the label {label} but {len(example['choices'])} choices. Count "
                        "them from 0."
                    )
                yield example | {"label": label}

        spool.seek(0)
        dataset = write_dataset(rows(), _features(layout, meaning.type))

    reading.repairs.report()
    total = labels.counts.total()
    if len(dataset) < total:
        logger.warning(
            "%s: dropped %d of %d examples whose label is '-' or -1.", table.source, total - len(dataset), total
        )
    if reading.problem_type is None:
        classes = f" with the classes {listed(meaning.classes)}" if meaning.classes else ""
        logger.info("%s: reading %s -> %r as %s%s.", table.source, listed(layout.texts), column, meaning.type, classes)
    origin = (benchmark, len(dataset)) if benchmark and (reading.official or table.benchmark) else None
    problem = Problem(meaning.type, meaning.classes, layout.is_pair)
    return Examples(dataset, problem, _places(labels, meaning), meaning.ids, origin, reading.repairs.record())


def _places(labels: Labels, meaning: Meaning) -> dict[str, str]:
    """Where each class is first seen."""
    if not meaning.classes:
        return {}
    places: dict[str, str] = {}
    for cell, value in meaning.values.items():
        for label in value if isinstance(value, list) else [value]:
            places.setdefault(label, labels.place(cell))
    return places


def _meaning(labels: Labels, reading: Reading) -> Meaning:
    benchmark, like, problem_type = reading.benchmark, reading.like, reading.problem_type
    official = reading.official and reading.arguments.label_column_name is None
    if benchmark and (official or (benchmark.type == REGRESSION and reading.by_id and labels.are_numbers())):
        problem_type = problem_type or benchmark.type
    problem_type = problem_type or labels.infer_type(reading.training)
    if problem_type == REGRESSION:
        return labels.as_scores()
    if problem_type == MULTIPLE_CHOICE:
        return labels.as_positions(problem_type)
    if like:
        return labels.as_classes(problem_type, like.problem.labels, like.ids, True, reading.rename)
    known = list(map(reading.rename, benchmark.labels)) if benchmark and problem_type == SINGLE_LABEL else []
    meaning = labels.as_classes(problem_type, known, known if reading.by_id else (), official, reading.rename)
    for cell, name in meaning.values.items():
        if official and known and name not in known:
            raise UserError(
                f"{labels.place(cell)} has the label {name!r:.60}, but the benchmark's are {listed(known)}. Check "
                "--task_name and --data_dir, or pass your own data with --train_file."
            )
    return meaning
