"""The order in which a split is looked for: in the caller's memory, in a file of its own, in a folder, on the Hub."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from datasets import Dataset, IterableDataset

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.locations import load_hub_splits, require_dataset, short_name
from hf_reprlearn.errors import UserError

ArgumentsT = TypeVar("ArgumentsT", bound=SourceArguments)


class Found(NamedTuple):
    """A split, and its record for results.json, which names its `source`."""

    dataset: Dataset
    about: dict[str, Any]


class SplitFinder(ABC, Generic[ArgumentsT]):
    """A task says how its files and data sets are read. Training data of the user's own replaces the recipe's."""

    def __init__(self, arguments: ArgumentsT, given: Mapping[str, Dataset | None]) -> None:
        self.arguments = arguments
        self.given = {split: dataset for split, dataset in given.items() if dataset is not None}
        self.replaced = "train" in self.given or arguments.train_file is not None
        self.hub_id = arguments.dataset_name

    @abstractmethod
    def of_dataset(self, dataset: Dataset | IterableDataset, source: str, split: str) -> Found: ...

    @abstractmethod
    def of_file(self, path: str | Path, split: str) -> Found: ...

    @abstractmethod
    def in_folder(self, folder: str, split: str) -> Found | None: ...

    def require(self, split: str, folder_advice: str = "") -> Found:
        if found := self.own(split) or self.published(split):
            return found
        if self.arguments.data_dir and not self.replaced:
            raise UserError(f"--data_dir {self.arguments.data_dir} has no {split}.* file. {folder_advice}")
        raise UserError(
            f"There is no {split} data. Pass --{split}_file, or a --data_dir or --dataset_name that has it."
        )

    def own(self, split: str) -> Found | None:
        """The split that the caller holds in memory, or has named a file for."""
        if (dataset := self.given.get(split)) is not None:
            require_dataset(dataset, split)
            return self.of_dataset(dataset, f"the {split} Dataset", split)
        path = getattr(self.arguments, f"{split}_file")
        return None if path is None else self.of_file(path, split)

    def published(self, split: str) -> Found | None:
        """The split in `data_dir`, or else on the Hub."""
        if self.replaced:
            return None
        if (folder := self.arguments.data_dir) is not None:
            return self.in_folder(folder, split)
        if self.hub_id and split in self._hub_splits:
            return self.of_dataset(self._hub_splits[split], f"{self._hub_name} ({split})", split)
        return None

    def describe(self, training_source: str) -> dict[str, Any]:
        """Name the data as a whole."""
        if self.replaced or self.arguments.data_dir:
            return {"name": training_source}
        return {"name": self._hub_name} | ({"hub_id": self.hub_id} if self._hub_name == self.hub_id else {})

    def hub_options(self) -> tuple[str | None, str | None, bool]:
        """The data set's configuration and revision, and whether it is streamed."""
        return self.arguments.dataset_config_name, self.arguments.dataset_revision, self.arguments.streaming

    @property
    def _hub_name(self) -> str:
        return short_name(str(self.hub_id))

    @cached_property
    def _hub_splits(self) -> dict[str, Dataset]:
        return load_hub_splits(str(self.hub_id), *self.hub_options())
