"""What training and evaluation ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from datasets import Dataset
from transformers import PreTrainedModel

from hf_reprlearn.data.sources import Splits
from hf_reprlearn.tokenization import WordTokenizer


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A kind of prediction: how its data is read and batched, and how it is scored.

    `arguments` is an instance of `arguments_class`, a dataclass whose fields are the task's recipe keys and flags.
    """

    name: ClassVar[str]
    auto_class: ClassVar[Any]
    arguments_class: ClassVar[type]

    arguments: Any

    @abstractmethod
    def load_splits(self, seed: int, datasets: Mapping[str, Dataset]) -> Splits:
        """Read and check the data of a training run. `datasets` are splits that the caller holds in memory."""

    @abstractmethod
    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        """Read and check the data on which a trained model is to be scored."""

    @abstractmethod
    def texts(self, dataset: Dataset) -> Iterable[str | Sequence[str]]:
        """Stream the text that a vocabulary is learnt from."""

    @abstractmethod
    def labels(self, splits: Splits) -> list[str]:
        """Name the outputs of a new head."""

    @abstractmethod
    def config_settings(self) -> dict[str, Any]:
        """Return the config fields that follow from the task's arguments."""

    @abstractmethod
    def examples(self, dataset: Dataset, tokenizer: WordTokenizer, labels: Sequence[str]) -> Dataset:
        """Turn a split into the rows that the collator takes, each with its `length` in tokens."""

    @abstractmethod
    def trainer_parts(self, tokenizer: WordTokenizer, labels: Sequence[str]) -> dict[str, Any]:
        """Return the `Trainer` arguments that depend on the task, such as `data_collator` and `compute_metrics`."""

    @abstractmethod
    def metric_names(self, labels: Sequence[str]) -> list[str]:
        """Name what `compute_metrics` returns. The first chooses the best checkpoint."""

    @abstractmethod
    def score(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset) -> dict[str, Any]:
        """Score a model on a split, predicting as the pipeline does."""
