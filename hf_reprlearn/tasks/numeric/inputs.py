"""The forms in which users give a model of numbers its inputs."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Number
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from transformers import (
    PreTrainedConfig,
    PreTrainedModel,
)

from hf_reprlearn.data.labels.column import listed
from hf_reprlearn.errors import UserError
from hf_reprlearn.models.mlp.configuration_mlp import NUMERIC_CLASSIFICATION
from hf_reprlearn.tasks.numeric.rows import Known
from hf_reprlearn.tasks.numeric.tables import as_numbers

logger = logging.getLogger(__name__)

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
    """Yield lists of so many items, of any iterable or of a data frame's rows."""
    waiting = iter(inputs.to_dict("records") if hasattr(inputs, "columns") else inputs)
    return iter(lambda: list(islice(waiting, size)), [])


def feature_rows(items: Iterable[Any], model: PreTrainedModel) -> NDArray[np.float32]:
    """An item is an array, a dict with the model's columns, or a text of numbers with commas or spaces between."""
    config = model.config
    features = np.array([_vector(item, config) for item in items], np.float32).reshape(-1, config.num_features)
    warn_of_range(features, model)
    return features


def warn_of_range(features: NDArray[Any], model: PreTrainedModel) -> None:
    """Pixels come from 0 to 1 or from 0 to 255, and a model that learnt from the one makes nothing of the other."""
    if model.config.feature_scaling == "unit" and len(features):
        span, learnt = float(features.max()) - float(features.min()), model.scaling.scale.max().item()
        if span and not learnt / 100 < span < learnt * 100:
            logger.warning(
                "These numbers span %.3g, but those of training spanned %.3g. Give them in the same unit.", span, learnt
            )


def _vector(item: Any, config: PreTrainedConfig) -> NDArray[np.float32]:
    if config.feature_names and hasattr(item, "keys") and any(isinstance(name, str) for name in item.keys()):  # noqa: SIM118
        item = dict(item)  # a row of a data frame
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


def known_of(config: PreTrainedConfig) -> Known:
    classes = config.labels if config.task == NUMERIC_CLASSIFICATION else ()
    return Known(config.num_features, config.feature_names, config.label_column_name, classes)
