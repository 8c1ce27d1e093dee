"""The forms in which users give a model of numbers its inputs."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import STDIN
from hf_reprlearn.models.mlp.configuration_mlp import NUMERIC_CLASSIFICATION
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.tasks.numeric.reading import as_numbers, read_numeric
from hf_reprlearn.tasks.numeric.rows import NumericOptions, TrainingLayout
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)


def is_one(inputs: Any, config: PreTrainedConfig) -> bool:
    """Whether this is one example: a string, a dictionary, a flat list of numbers, or an array shaped as one image."""
    if isinstance(inputs, str | Mapping) or not isinstance(inputs, Iterable):
        return True
    if hasattr(inputs, "__array__"):
        shape = np.shape(cast(ArrayLike, inputs))
        if len(shape) == 1 and any(isinstance(each, list | tuple | Mapping | np.ndarray) for each in inputs):
            return False  # a Series of vectors
        return len(shape) == 1 or list(shape) == config.image_shape
    return isinstance(inputs, Sequence) and len(inputs) > 0 and isinstance(inputs[0], Number)


def read_features(inputs: Inputs, config: PreTrainedConfig) -> Groups:
    """Read a file as training does. An argument, or a line of standard input, is one vector."""
    if inputs.text_column_names or inputs.text_pair is not None:
        raise UserError("This model reads numbers, so leave --text_column_names and --text_pair out.")
    if inputs.path == STDIN:
        return inputs.lines()
    return [read_numeric(inputs.path, NumericOptions(encoding=inputs.encoding, known=known_of(config))).features]


def feature_rows(vectors: Sequence[NDArray[np.float32]], model: PreTrainedModel) -> NDArray[np.float32]:
    """Stack checked vectors as `(examples, features)`, and warn if their range is unlike that of training."""
    features = np.array(vectors, np.float32).reshape(-1, model.config.num_features)
    warn_of_range(features, model)
    return features


def warn_of_range(features: NDArray[Any], model: PreTrainedModel) -> None:
    """Warn of inputs in another unit than the training data, such as pixels from 0 to 1 in place of 0 to 255."""
    if model.config.feature_scaling == "unit" and len(features):
        span, learnt = float(features.max()) - float(features.min()), model.scaling.scale.max().item()
        if span and not learnt / 100 < span < learnt * 100:
            logger.warning(
                "These numbers span %.3g, but those of training spanned %.3g. Give them in the same unit.", span, learnt
            )


def feature_vector(item: Any, config: PreTrainedConfig) -> NDArray[np.float32]:
    """Check one example: an array, a dictionary with the model's columns, or numbers between commas or spaces."""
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


def known_of(config: PreTrainedConfig) -> TrainingLayout:
    """Return what a trained model fixes about the data that it reads."""
    classes = config.labels if config.task == NUMERIC_CLASSIFICATION else ()
    return TrainingLayout(config.num_features, config.feature_names, config.label_column_name, classes)
