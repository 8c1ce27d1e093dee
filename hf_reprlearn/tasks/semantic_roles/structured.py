"""What the tasks of semantic roles and coreference share."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from datasets import Dataset
from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import given_values
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.semantic_roles.data import Kind, load_split, load_splits


class StructuredTask(Task[Splits]):
    """Its arguments hold the settings of its head, which the config keeps in the dictionary `settings_field`.

    `shaping_keys` are those of them that decide the shape of its weights.
    """

    scores_itself = validates_as_read = True
    unused_keys = Task.unused_keys | {"head"}
    kind: ClassVar[Kind]
    settings_field: ClassVar[str]
    settings_keys: ClassVar[tuple[str, ...]]
    shaping_keys: ClassVar[tuple[str, ...]]

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"label_names": ["labels"]}

    @property
    def given_settings(self) -> dict[str, Any]:
        return given_values(self.arguments, self.settings_keys)

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        return {self.settings_field: self.given_settings}

    def settings_after(self, saved: PreTrainedConfig, splits: Splits, yielding: Collection[str]) -> dict[str, Any]:
        settings, before = super().settings_after(saved, splits, ()), getattr(saved, self.settings_field, None) or {}
        settings[self.settings_field] |= {key: before[key] for key in before.keys() & self.shaping_keys & {*yielding}}
        return settings

    def saved_keys(self, config: PreTrainedConfig) -> dict[str, Any]:
        return getattr(config, self.settings_field)

    def head_shape(self, config: Mapping[str, Any]) -> object:
        return [(config.get(self.settings_field) or {}).get(key) or 0 for key in self.shaping_keys]

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        return load_splits(self.kind, self.arguments, seed, datasets, seen)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        for key in self.given_settings:
            raise UserError(
                f"--{key} is set in training. To score with another value, load the model with "
                f"from_pretrained(..., {self.settings_field}={{{key!r}: ...}}) and pass it to hf_reprlearn.evaluate."
            )
        return load_split(self.kind, self.arguments, split, dataset)
