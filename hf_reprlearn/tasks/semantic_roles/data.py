"""From a recipe's data keys to the splits of propositions or of coreference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.locations import (
    SPLIT_NAMES,
    canonical_split,
    find_file,
    given_splits,
    load_hub_splits,
    require_dataset,
)
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits, build_splits, first_rows
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.blocks import Records, files_in
from hf_reprlearn.tasks.coreference.clusters import load_cluster_file, load_cluster_files, load_cluster_records
from hf_reprlearn.tasks.semantic_roles.propositions import load_proposition_file, load_proposition_records
from hf_reprlearn.tasks.tagging.data import count_tokens

LITBANK = "litbank"
_UP: dict[str, Any] = {"credit": "Universal Propositions, Akbik et al. 2015", "licence": "CDLA-Sharing 1.0"}
_UP_TRAIN, _UP_DEV, _UP_TEST = (f"en_ewt-up-{split}.conllu" for split in ("train", "dev", "test"))


@dataclass(frozen=True)
class Kind:
    """How one kind of corpus is read. `count_words` counts those of a `Dataset`."""

    read_file: Callable[..., Dataset]
    read_records: Callable[[Records, str], Dataset]
    count_words: Callable[[Dataset], int]
    benchmarks: dict[str, Benchmark]


PROPOSITIONS = Kind(
    load_proposition_file,
    load_proposition_records,
    count_tokens,
    {
        "up-ewt": Benchmark(files={"train": _UP_TRAIN, "validation": _UP_DEV, "test": _UP_TEST}, **_UP),
        "up-ewt-dev": Benchmark(files={"train": _UP_DEV, "test": _UP_TEST}, **_UP),
    },
)
CLUSTERS = Kind(
    load_cluster_file,
    load_cluster_records,
    lambda dataset: sum(len(words) for sentences in iter_column(dataset, "sentences") for words in sentences),
    {LITBANK: Benchmark(files={}, credit="Bamman, Lewke and Mansoor 2020", licence="CC BY 4.0")},
)


def load_splits(
    kind: Kind,
    arguments: SourceArguments,
    seed: int,
    datasets: Mapping[str, Dataset],
    seen: SeenExamples = NOTHING_SEEN,
) -> Splits:
    """Load every split. `datasets` are those that the caller holds in memory."""
    loader = _Loader(kind, arguments, datasets)
    loaded = {"train": loader.require("train")}
    loaded |= {split: found for split in ("validation", "test") if (found := loader.load(split)) is not None}
    about = {"name": Path(loader.name or loader.sources["train"]).name}
    if benchmark := loader.benchmark:
        about |= {"credit": benchmark.credit, "licence": benchmark.licence, "language": benchmark.language}
    elif loader.name and not loader.folder and not Path(loader.name).exists():
        about = {"name": loader.name, "hub_id": loader.name}
    return build_splits(loaded, loader.sources, about, arguments, seed, seen, kind.count_words)


def load_split(kind: Kind, arguments: SourceArguments, split: str, dataset: Dataset | None) -> Dataset:
    """Load one split, for evaluation."""
    split = canonical_split(split)
    return first_rows(_Loader(kind, arguments, {split: dataset}).require(split), split, arguments)


class _Loader:
    """Takes each split from the first that has it: the caller's data sets, its own file, the folder, the Hub."""

    def __init__(self, kind: Kind, arguments: SourceArguments, given: Mapping[str, Dataset]) -> None:
        self.kind, self.arguments = kind, arguments
        self.given = given_splits(given)
        replaced = "train" in self.given or arguments.train_file is not None
        self.name, self.folder = (None, None) if replaced else (arguments.dataset_name, arguments.data_dir)
        self.benchmark = kind.benchmarks.get(self.name or "")
        self.sources: dict[str, str] = {}

    def require(self, split: str) -> Dataset:
        if (dataset := self.load(split)) is None:
            where = f"{origin} has no {split} split" if (origin := self.folder or self.name) else "There is no data"
            raise UserError(f"{where}. Name a file or a folder with --{split}_file.")
        return dataset

    def load(self, split: str) -> Dataset | None:
        if split in self.given:
            return self._of_rows(self.given[split], split, f"the {split} Dataset")
        if (path := getattr(self.arguments, f"{split}_file")) is None and self.folder is not None:
            if self.benchmark and self.name == LITBANK:
                return self._of_litbank(Path(self.folder).expanduser(), split)
            path = find_file(self.folder, split, self.benchmark.files if self.benchmark else None)
            if path is None and not self.benchmark:
                folders = (Path(self.folder, name).expanduser() for name in SPLIT_NAMES[split])
                path = next(filter(Path.is_dir, folders), None)
        if path is not None:
            self.sources[split] = Path(path).name
            return self.kind.read_file(path, encoding=self.arguments.encoding)
        if self.folder is None and self.name and split in self._hub_splits:
            return self._of_rows(self._hub_splits[split], split, Path(self.name).name)
        return None

    def _of_rows(self, dataset: Any, split: str, source: str) -> Dataset:
        require_dataset(dataset, split)
        self.sources[split] = source
        rows = enumerate(dataset.with_format(None))
        return self.kind.read_records(((f"{source}, row {number}", row) for number, row in rows), source)

    def _of_litbank(self, folder: Path, split: str) -> Dataset:
        """In the order of their names, each ninth of ten documents is for validation, and each tenth for the test."""
        if len(files := files_in(folder)) < 10:
            raise UserError(f"--data_dir {folder} has {len(files)} *.conll files. Name LitBank's folder coref/conll.")
        places = {"train": range(8), "validation": [8], "test": [9]}[split]
        chosen = [file for number, file in enumerate(files) if number % 10 in places]
        self.sources[split] = f"{len(chosen)} of {len(files)} files"
        return load_cluster_files(chosen, str(folder), self.arguments.encoding)

    @cached_property
    def _hub_splits(self) -> dict[str, Dataset]:
        if self.benchmark:
            raise UserError(f"{self.name} is not read from the Hub. Pass --data_dir, a folder that holds its files.")
        arguments = self.arguments
        return load_hub_splits(str(self.name), arguments.dataset_config_name, arguments.dataset_revision)
