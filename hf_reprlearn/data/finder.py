"""Where each split comes from: the caller's memory, a file of its own, `--data_dir`, or the Hub, in that order."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from datasets import Dataset, IterableDataset

from hf_reprlearn.data.arguments import LIMITS
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.locations import load_hub_splits, short_name
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.archives import split_container
from hf_reprlearn.formats.files import display_name


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where one split is: in the file or folder `path`, or else in `data`.

    Attributes:
        split: The split's name.
        name: What results.json calls it. It never holds a path.
        source: What messages call it.
        path: The file or the folder.
        parts: The files in the folder `path` that make up the split, if it is not all of them.
        data: What the caller passed, or the Hub's data set.
        is_own: Whether the user gave this very split, instead of a folder or a data set that has it.
        benchmark: The benchmark, if this is one of its original splits.
    """

    split: str
    name: str
    source: str
    path: Any = None
    parts: Sequence[Any] = ()
    data: Any = None
    is_own: bool = False
    benchmark: Benchmark | None = None

    @classmethod
    def of_file(cls, split: str, path: str | os.PathLike[str]) -> Self:
        file, part = split_container(source := display_name(path))
        name = Path(os.path.abspath(file)).name + (f"/{part}" if part else "")  # noqa: PTH100
        return cls(split=split, name=name, source=source, path=path)

    @property
    def is_from_hub(self) -> bool:
        return self.path is None and not self.is_own

    @property
    def dataset(self) -> Dataset | IterableDataset:
        """`data`, for a task that takes nothing but data sets."""
        if not isinstance(self.data, Dataset | IterableDataset):
            raise UserError(f"The {self.split} data is a {type(self.data).__name__}. Pass a datasets.Dataset.")
        return self.data


class SplitFinder:
    """Finds the splits that a recipe's data keys name, without reading them.

    Training data of the user's own replaces all of the recipe's: its benchmark, `data_dir` and `dataset_name`.

    Args:
        arguments: The data keys.
        given: The splits that the caller holds in memory, by their canonical names.
        benchmark: The benchmark that the keys name.
        find_in_folder: Looks for a split in `data_dir`, given that folder, the split and the benchmark.
        hub_source: The `Origin.name` of a split from the Hub, as a template with {id}, {name} and {split}.
        known_names: The names of all the task's benchmarks, to suggest after a typo.
    """

    def __init__(
        self,
        arguments: Any,
        given: Mapping[str, Any],
        benchmark: Benchmark | None,
        find_in_folder: Callable[[str, str, Benchmark | None], Origin | None],
        hub_source: str,
        known_names: Collection[str],
    ) -> None:
        self.arguments, self.given = arguments, given
        self.find_in_folder, self.hub_source, self.known_names = find_in_folder, hub_source, known_names
        self.has_own_training = "train" in given or arguments.train_file is not None
        self.folder = None if self.has_own_training else arguments.data_dir
        if self.has_own_training or (benchmark and benchmark.bundled and self.folder):
            benchmark = None  # another folder holds the user's data, and not a copy of a bundled sample
        elif benchmark and benchmark.bundled:
            self.folder = str(benchmark.bundled)
        self.benchmark = benchmark
        self.config_name, self.streaming = arguments.dataset_config_name, arguments.streaming
        self._hub_splits: dict[str | None, dict[str, Any]] = {}

    @property
    def hub_id(self) -> str | None:
        """The data's id on the Hub, or a local folder that is laid out like a Hub data set."""
        if self.benchmark:
            return self.benchmark.hub_id
        return None if self.has_own_training or self.folder else self.arguments.dataset_name

    @property
    def hub_config(self) -> str | None:
        return self.config_name or (self.benchmark.hub_config if self.benchmark else None)

    def own(self, split: str) -> Origin | None:
        """Return the split that the caller holds in memory, or has named a file for."""
        if (data := self.given.get(split)) is not None:
            name = f"the {split} {'Dataset' if isinstance(data, Dataset | IterableDataset) else 'data'}"
            return Origin(split=split, name=name, source=name, data=data, is_own=True)
        path = getattr(self.arguments, f"{split}_file", None)
        return None if path is None else replace(Origin.of_file(split, path), is_own=True)

    def published(self, split: str) -> Origin | None:
        """Return the split in `data_dir`, or else on the Hub."""
        if split not in LIMITS and not (self.benchmark and split in self.benchmark.files):
            return None
        origin = self.find_in_folder(self.folder, split, self.benchmark) if self.folder else self._on_hub(split)
        return origin and replace(origin, benchmark=self.benchmark)

    def require(self, split: str) -> Origin:
        """Return the user's own split or else the published one, or raise `UserError`."""
        if origin := self.own(split) or self.published(split):
            return origin
        flag = f"--{split.partition('_')[0]}_file"
        if place := self.folder or self.hub_id:
            hint = ", or its benchmark with --dataset_name" if self.folder and not self.benchmark else ""
            raise UserError(f"{place} has no {split} split. Name its file with {flag}{hint}.")
        raise UserError(f"There is no {split} data. Pass {flag}, --data_dir or --dataset_name.")

    def describe(self, training_name: str) -> dict[str, Any]:
        """Return what results.json says about the data as a whole. Only an id that is on the Hub is a `hub_id`."""
        about: dict[str, Any] = {"name": short_name(self.hub_id) if self.hub_id else training_name}
        if benchmark := self.benchmark:
            about = {"name": benchmark.name, "credit": benchmark.credit, "licence": benchmark.licence}
            about |= {"language": benchmark.language} if benchmark.language else {}
        return about | ({"hub_id": self.hub_id} if self.hub_id and not Path(self.hub_id).exists() else {})

    def _on_hub(self, split: str) -> Origin | None:
        benchmark, config, revision = self.benchmark, self.hub_config, self.arguments.dataset_revision
        if self.hub_id is None and benchmark:
            files = ", ".join(names[0] for names in benchmark.files.values()) or "its files"
            where = f" They are published at {benchmark.published_at}." if benchmark.published_at else ""
            raise UserError(
                f"{benchmark.name} is not read from the Hub. Pass --data_dir, a folder that holds {files}.{where}"
            )
        if self.hub_id is None:
            return None
        if benchmark:
            config, revision = benchmark.hub_split_configs.get(split, config), revision or benchmark.hub_revision
        if config not in self._hub_splits:
            self._hub_splits[config] = load_hub_splits(self.hub_id, config, revision, self.streaming, self.known_names)
        if (dataset := self._hub_splits[config].get(split.partition("_")[0])) is None:
            return None
        hub_id = short_name(self.hub_id)
        name = self.hub_source.format(id=hub_id, name=benchmark.name if benchmark else hub_id, split=split)
        return Origin(split=split, name=name, source=f"{hub_id} ({split})", data=dataset)
