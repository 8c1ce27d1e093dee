"""A data set that `--dataset_name` knows by a short name. Each task lists its own in `Reader.benchmarks`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """Where a benchmark's splits are, what its labels are, and whom to credit.

    Attributes:
        name: What results.json and model cards call it.
        credit: Its authors and year.
        licence: Its terms, in a few words.
        language: The language of its texts, if it has one.
        files: For each split, the names that its original file may have in `--data_dir`, best first. A name may be a
            glob pattern, and a file may be gzipped.
        published_at: Where those files can be had.
        folder: The name of the folder that its files are distributed in.
        bundled: The folder of its files, if they ship with this package.
        sizes: The published number of examples in each split. A file with fewer is reported as a sample.
        scored_sizes: The size of the validation and the test split, in `scored_unit`, where `sizes` lacks them. A card
            claims a score on the benchmark only for a split of about that size.
        scored_unit: "sentences", "texts", "words" or "examples", as results.json counts them.
        has_own_splits: False if its authors published no splits, so that ours compare with nobody's.
        published_as: The name of the data set, if this benchmark is only another way to split it.
        reports_dev: The test labels are withheld, so a run reports the dev set as its test split.
        hub_id: A copy on the Hub that loads without a script.
        hub_config: That copy's configuration.
        hub_split_configs: The configuration of each split that has one of its own.
        hub_revision: That copy's branch.
        hub_columns: The Hub's name for each numbered column of the original files.
        hub_languages: For parallel text, the languages that the Hub's copy pairs with English.
        problem_type: For labelled texts, the kind of label.
        is_pair: For labelled texts, whether an example has two texts.
        has_layers: For entities, whether its files have a column of tags for each depth of nesting.
        given_entities: For relations, whether a model is given the entities, and only has to relate them.
        label_column: The column of labels, if it is not the usual one.
        labels: The name of each integer label.
    """

    name: str
    credit: str
    licence: str = "no licence stated"
    language: str | None = "en"
    files: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    published_at: str | None = None
    folder: str | None = None
    bundled: Path | None = None
    sizes: Mapping[str, int] = field(default_factory=dict)
    scored_sizes: Mapping[str, int] = field(default_factory=dict)
    scored_unit: str = "sentences"
    has_own_splits: bool = True
    published_as: str | None = None
    reports_dev: bool = False
    hub_id: str | None = None
    hub_config: str | None = None
    hub_split_configs: Mapping[str, str] = field(default_factory=dict)
    hub_revision: str | None = None
    hub_columns: Mapping[str, str] = field(default_factory=dict)
    hub_languages: tuple[str, ...] = ()
    problem_type: str | None = None
    is_pair: bool = False
    has_layers: bool = False
    given_entities: bool = False
    label_column: str | None = None
    labels: tuple[str, ...] = ()

    def sample_of(self, split: str, examples: int) -> int | None:
        """Return the split's published size if this many examples are only a part of it, and otherwise None."""
        size = self.sizes.get(split.replace("test", "validation") if self.reports_dev else split, 0)
        return size if examples < size and examples not in self.sizes.values() else None


def split_files(train: str, validation: str | None, test: str) -> dict[str, tuple[str, ...]]:
    """Return `Benchmark.files` for a benchmark whose splits have one file name each."""
    names = {"train": train, "validation": validation, "test": test}
    return {split: (name,) for split, name in names.items() if name}


def by_name(*benchmarks: Benchmark) -> dict[str, Benchmark]:
    return {benchmark.name: benchmark for benchmark in benchmarks}


def named_or_by_hub_id(benchmarks: Mapping[str, Benchmark], dataset_name: str | None) -> Benchmark | None:
    """Find a benchmark by its short name, or by the id of its copy on the Hub."""
    return next((each for name, each in benchmarks.items() if dataset_name in (name, each.hub_id or name)), None)
