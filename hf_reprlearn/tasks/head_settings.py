"""The base of a task whose recipe keys include the settings of its head."""

from typing import Any, ClassVar

from datasets import Dataset
from transformers import PreTrainedModel

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import given_values
from hf_reprlearn.tasks.base import Task


class TaskWithHeadSettings(Task[Splits]):
    """Passes the settings that a user gives on to the model's config.

    Attributes:
        head_class: The head's mixin, with a `settings_field` and a `settings_class`. Each field of that class is also
            a field of the task's `arguments_class`, where None means that it was not given.
    """

    head_class: ClassVar[Any]

    @property
    def given_settings(self) -> dict[str, Any]:
        return given_values(self.arguments, self.head_class.settings_class._fields)

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        return {self.head_class.settings_field: self.given_settings}

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        for key in self.given_settings:
            raise UserError(
                f"--{key} is set in training. To score with another value, load the model with from_pretrained(..., "
                f"{self.head_class.settings_field}={{{key!r}: ...}}) and pass it to hf_reprlearn.evaluate."
            )
        return super().load_split(split, model, dataset)
