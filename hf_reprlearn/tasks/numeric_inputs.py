"""The forms in which users give a model of numbers its inputs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Number
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from transformers import PreTrainedConfig

from hf_reprlearn.data.labelled.labels import listed
from hf_reprlearn.data.numeric.tables import as_numbers
from hf_reprlearn.errors import UserError

ITEMS_AT_ONCE = 1000


def is_one(inputs: Any, config: PreTrainedConfig) -> bool:
    """Whether this is one text or one vector: a flat list of numbers, or an array in the shape of one image."""
    if isinstance(inputs, str | Mapping) or not isinstance(inputs, Iterable):
        return True
    if hasattr(inputs, "__array__") and hasattr(config, "num_features"):
        shape = np.shape(cast(ArrayLike, inputs))
        return len(shape) == 1 or list(shape) == config.image_shape
    return isinstance(inputs, Sequence) and len(inputs) > 0 and isinstance(inputs[0], Number)


def in_groups(inputs: Any, size: int = ITEMS_AT_ONCE) -> Iterator[list[Any]]:
    waiting = iter(inputs.to_dict("records") if hasattr(inputs, "columns") else inputs)  # a data frame
    return iter(lambda: list(islice(waiting, size)), [])


def feature_rows(items: Iterable[Any], config: PreTrainedConfig) -> NDArray[np.float32]:
    """An item is an array, a dict with the model's columns, or a text of numbers with commas or spaces between."""
    return np.array([_vector(item, config) for item in items], np.float32).reshape(-1, config.num_features)


def _vector(item: Any, config: PreTrainedConfig) -> NDArray[np.float32]:
    if isinstance(item, Mapping):
        names = config.feature_names or ["features"]
        if missing := [name for name in names if name not in item]:
            raise UserError(f"An input lacks the features {listed(missing)}.")
        values = [item[name] for name in names]
    elif isinstance(item, str):
        values = re.split(r"\s*,\s*|\s+", item.strip().removeprefix("[").removesuffix("]").strip())
    else:
        values = [item.cpu() if isinstance(item, Tensor) else item]
    if (vector := as_numbers(values)) is None or len(vector) != config.num_features:
        found = f"{item!r:.60}" if vector is None else len(vector)
        raise UserError(
            f"This model reads {config.num_features} finite numbers, but got {found}. A table or an array goes in "
            "--input_file."
        )
    return vector
