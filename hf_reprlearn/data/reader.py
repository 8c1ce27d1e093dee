"""`Reader`, the one loader of splits. Each task subclasses it in its data.py."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from datasets import Dataset, Features, Value

from hf_reprlearn.data.arguments import LIMITS, SourceArguments
from hf_reprlearn.data.arrow import dataset_table, iter_column, write_dataset
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.finder import Origin, SplitFinder
from hf_reprlearn.data.folds import Groups, assign_folds, document_groups
from hf_reprlearn.data.holdout import hold_out, least_held_out, validation_notes, why_no_validation
from hf_reprlearn.data.locations import canonical_split, find_file
from hf_reprlearn.data.seen import ALL_COLUMNS, NOTHING_SEEN, ExampleColumns, SeenExamples, fingerprints_of
from hf_reprlearn.data.splits import NO_VALIDATION, Splits, digest_of, first_rows
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.bad_rows import report_skipped, skipping_bad_rows
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Table, empty
from hf_reprlearn.options import field_types

logger = logging.getLogger(__name__)

ArgumentsT = TypeVar("ArgumentsT", bound=SourceArguments)


@dataclass(frozen=True)
class LoadedSplit:
    """A split that has been read: its examples, its short `name`, and `notes` on it for results.json."""

    data: Any
    name: str
    notes: dict[str, Any] = field(default_factory=dict)


class Reader(Generic[ArgumentsT]):
    """Loads a task's data: finds each split, reads it, holds out validation data, and describes the result.

    A simple task sets `features` and `columns`, and defines `examples`. It can then read every table format, a
    `--data_dir`, the Hub and data sets in memory. The other methods are steps that a task may override.

    Args:
        arguments: An instance of `arguments_class`, with the run's data keys. It is kept as `self.arguments`.

    Example:
        >>> class RatingReader(Reader):
        ...     features = Features(text=Value("string"), stars=Value("float32"))
        ...
        ...     def examples(self, table):
        ...         for row in table:
        ...             yield {"text": row.cells["text"], "stars": float(row.cells["stars"])}

    Attributes:
        arguments_class: The dataclass of the task's data keys.
        benchmarks: The data sets that `--dataset_name` knows by a short name.
        features: The columns of an example and their types, as `datasets.Features`.
        columns: Which of them are inputs and which are labels. Further training recognises an example by its inputs.
        digest_columns: The columns that identify the training data. By default all.
        hub_source: What results.json calls a split from the Hub. See `SplitFinder`.
    """

    arguments_class: ClassVar[type[Any]] = SourceArguments
    benchmarks: ClassVar[Mapping[str, Benchmark]] = {}
    features: ClassVar[Features] = {}
    columns: ClassVar[ExampleColumns] = ALL_COLUMNS
    digest_columns: ClassVar[Sequence[str] | None] = None
    hub_source: ClassVar[str] = "{id} ({split})"

    def __init__(self, arguments: ArgumentsT) -> None:
        self.arguments = arguments

    def load_splits(
        self, seed: int, datasets: Mapping[str, Any] | None = None, seen: SeenExamples = NOTHING_SEEN
    ) -> Splits:
        """Load the data of a training run.

        Args:
            seed: Chooses the examples that are held out, if there is no validation split.
            datasets: The splits that the caller passed in memory, by name.
            seen: The examples that the starting model was trained on. None of them is held out.

        Returns:
            The splits, with the description that `results.json` records.
        """
        finder = self.finder(datasets or {})
        training = self.checked(self.read_training, self.require(finder, "train"))
        loaded = {"train": training}
        for role, origin in self.scored_origins(finder).items():
            if (split := self.checked(self.read_scored, origin, training)) is not None:
                loaded[role] = split
        if divided := "validation" not in loaded and self._divided(training, seed, seen):
            rest, held = divided
            loaded |= {"train": replace(training, data=rest), "validation": LoadedSplit(held, training.name)}
        roles = [role for role in dict.fromkeys([*LIMITS, *loaded]) if role in loaded]
        data = {role: self.limit(loaded[role].data, role, training) for role in roles}

        description = self.describe(finder, training)
        for role in roles:
            description[role] = {"source": loaded[role].name, **self.sizes(data[role]), **loaded[role].notes}
        if "validation" in data:
            description["validation"] |= validation_notes(data["validation"], bool(divided), self.arguments)
        else:
            description[NO_VALIDATION] = why_no_validation(self._holds_out)
        splits = Splits(
            train=data["train"],
            validation=data.get("validation"),
            test=data.get("test"),
            more_tests={role: data[role] for role in roles if role not in LIMITS},
            sources={role: loaded[role].name for role in roles},
            description=description,
            digest=self.digest(data["train"], training),
            columns=self.columns,
        )
        splits = self.finish(splits, training)
        return self.with_folds(splits, count, seed, seen) if (count := self.arguments.cross_validation) else splits

    def with_folds(self, splits: Splits, count: int, seed: int, seen: SeenExamples = NOTHING_SEEN) -> Splits:
        """Divide the training examples into `count` folds. Those that the starting model has `seen` get none."""
        is_new = ~np.isin(fingerprints_of(splits.train, self.columns), seen.learnt)
        groups = self.fold_groups(splits, max(int(is_new.sum()) // count, 1))
        return replace(splits, folds=assign_folds(groups, is_new, count, seed, splits.sources["train"]))

    def load_split(self, split: str, dataset: Any = None) -> Any:
        """Load one split, or check the caller's `dataset`. Nothing is held out, and other splits need not exist."""
        split = self.split_name(split)
        loaded = self.checked(self.read, self.require(self.finder({split: dataset}), split))
        return self.limit(loaded.data, split, loaded)

    @classmethod
    def load_file(cls, path: str | os.PathLike[str], **options: Any) -> Dataset:
        """Read one file whole. `options` are the task's data keys that say how, such as `encoding`."""
        reader = cls.for_file(options)
        return reader.checked(reader.read, Origin.of_file("test", path)).data

    @classmethod
    def for_file(cls, options: Mapping[str, Any]) -> Self:
        """Build a reader from the options of `load_file`. Keys that concern splits are refused."""
        known = field_types(cls.arguments_class).keys() - field_types(SourceArguments) | {"encoding", "skip_bad_rows"}
        if unknown := sorted(options.keys() - known):
            raise UserError(
                f"`{unknown[0]}` is no option for reading this task's files. They are {', '.join(sorted(known))}."
                f"{suggestion(unknown[0], known)}"
            )
        return cls(cls.arguments_class(**options))

    # Reading one split

    def checked(self, read: Callable[..., Any], origin: Origin, *more: Any) -> Any:
        """Call a method that reads a split, under `--skip_bad_rows`, and note how many rows were left out."""
        with skipping_bad_rows(self.arguments.skip_bad_rows) as skipped:
            split = read(origin, *more)
        if skipped and split is not None:
            kept = len(split.data) if isinstance(split.data, Sized) else split.notes.get("sentences")
            report_skipped(skipped, kept, origin.name)
            split.notes["skipped_rows"] = len(skipped)
        return split

    def examples(self, table: Table) -> Iterable[dict[str, Any]]:
        """Turn a table's rows into examples. This is the one method that a simple reader defines.

        For a row that cannot be used, raise a `UserError` whose message starts with `table.place(number)`. If it is
        raised inside `with one_row:`, from `formats.bad_rows`, then `--skip_bad_rows` can skip that row.

        Args:
            table: One split's file or data set. `table.records()` yields each row's number and cells. Cells from CSV
                are strings, except that lists and objects are decoded.

        Returns:
            One dictionary for each example, with the columns of `features`. The method may be a generator.
        """
        raise NotImplementedError(f"{type(self).__name__} needs the method `examples`, or a `read` of its own.")

    def hints(self) -> Hints:
        """Tell the file formats what to expect.

        Returns:
            By default the encoding, and the names in `features` as those that a header is likely to have.
        """
        return Hints(encoding=self.arguments.encoding, columns=list(self.features))

    def open(self, origin: Origin, hints: Hints | None = None) -> Table:
        """Open a split's file or data set."""
        if origin.path is None:
            return dataset_table(origin.dataset, origin.source)
        return open_table(origin.path, hints or self.hints())

    def read(self, origin: Origin) -> LoadedSplit:
        """Read and check one split. Override this instead of `examples` if the task's files are not tables.

        Args:
            origin: Where the split is: a `path`, or else a `dataset`.

        Returns:
            The examples, with a short name and notes for `results.json`.
        """
        dataset = write_dataset(self.examples(self.open(origin)), self.features)
        if not len(dataset):
            raise empty(origin.source)
        return LoadedSplit(dataset, origin.name, sample_note(origin.benchmark, origin, len(dataset)))

    def read_training(self, origin: Origin) -> LoadedSplit:
        """Read the training split of a run, and check that a model can learn from it."""
        return self.read(origin)

    def read_scored(self, origin: Origin, training: LoadedSplit) -> LoadedSplit | None:
        """Read a validation or test split to match the training split. Return None if it cannot be scored."""
        return self.read(origin)

    # Finding the splits

    def split_name(self, name: str) -> str:
        """Return a split's canonical name, such as "validation" for "dev"."""
        return canonical_split(name)

    def named_benchmark(self) -> Benchmark | None:
        """Return the benchmark that the data keys name."""
        return self.benchmarks.get(self.arguments.dataset_name or "")

    def finder(self, datasets: Mapping[str, Any]) -> SplitFinder:
        given = {self.split_name(name): data for name, data in datasets.items() if data is not None}
        benchmark = self.named_benchmark()
        return SplitFinder(self.arguments, given, benchmark, self.find_in_folder, self.hub_source, self.benchmarks)

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """Find a split in `--data_dir`: the benchmark's original file, or else one that is named for the split."""
        path = find_file(folder, split, benchmark)
        return None if path is None else Origin.of_file(split, path)

    def require(self, finder: SplitFinder, split: str) -> Origin:
        """Find a split that has to exist."""
        return finder.require(split)

    def scored_origins(self, finder: SplitFinder, roles: Sequence[str] = ("validation", "test")) -> dict[str, Origin]:
        """Find the splits that a run is scored on. Where test labels are withheld, the dev set is the test split."""
        reports_dev = finder.benchmark and finder.benchmark.reports_dev
        published = {"test": "validation"} if reports_dev else {role: role for role in roles}
        found = {role: finder.own(role) or (role in published and finder.published(published[role])) for role in roles}
        return {role: origin for role, origin in found.items() if origin}

    # Making the splits of a run. `whole` is a split as it was read, before anything was held out or cut.

    def hold_out(self, whole: LoadedSplit, seed: int, seen: SeenExamples) -> tuple[Any, Any]:
        """Divide the training data into (train, validation)."""
        return hold_out(whole.data, self.arguments.validation_fraction, seed, whole.name, seen, self.columns)

    def _divided(self, whole: LoadedSplit, seed: int, seen: SeenExamples) -> tuple[Any, Any] | None:
        """Return what `hold_out` does, or None if no hold-out is wanted, or if it would be too small to be of use."""
        arguments = self.arguments
        least = least_held_out(whole.data, arguments.min_validation_examples or 0)
        if not self._holds_out or round(arguments.validation_fraction * len(whole.data)) < least:
            return None
        rest, held = self.hold_out(whole, seed, seen)
        return (rest, held) if len(held) >= least else None

    @property
    def _holds_out(self) -> bool:
        return bool(self.arguments.validation_fraction) and not self.arguments.cross_validation

    def fold_groups(self, splits: Splits, fold_size: int) -> Groups:
        """Say which training examples share a fold of a cross-validation: those that `hold_out` keeps together."""
        return document_groups(splits.train, fold_size)

    def limit(self, data: Any, split: str, whole: LoadedSplit) -> Any:
        """Apply `--max_train_samples` or its counterpart for this split."""
        return first_rows(data, split, self.arguments)

    def sizes(self, data: Any) -> dict[str, int]:
        """Count a split for results.json."""
        return {"sentences": len(data), "words": self.count_words(data)}

    def count_words(self, dataset: Dataset) -> int:
        """Count the `tokens`, or else the words of every text column but `label`."""
        if "tokens" in dataset.features:
            return sum(map(len, iter_column(dataset, "tokens")))
        texts = [name for name, kind in dataset.features.items() if kind == Value("string") and name != "label"]
        return sum(len((text or "").split()) for name in texts for text in iter_column(dataset, name))

    def describe(self, finder: SplitFinder, whole: LoadedSplit) -> dict[str, Any]:
        """Describe the data as a whole for results.json."""
        return finder.describe(whole.name)

    def digest(self, train: Any, whole: LoadedSplit) -> str:
        """Return a checksum that changes whenever the training data does."""
        return digest_of(train, self.digest_columns)

    def finish(self, splits: Splits, whole: LoadedSplit) -> Splits:
        """Check the finished splits, and add what the task needs to know about all of the training data."""
        return splits


def sample_note(benchmark: Benchmark | None, origin: Origin, examples: int) -> dict[str, int]:
    """Warn if a split has only some of a benchmark's examples, and return the note on that for results.json."""
    if benchmark is None or (size := benchmark.sample_of(origin.split, examples)) is None:
        return {}
    logger.warning("%s is a sample: it has %d of the %d examples of %s.", origin.name, examples, size, benchmark.name)
    return {"sample_of": size}
