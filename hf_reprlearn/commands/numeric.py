"""What the commands read and write for a model of numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from hf_reprlearn.commands.inputs import Inputs
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import STDIN
from hf_reprlearn.tasks.numeric.inputs import ITEMS_AT_ONCE, known_of
from hf_reprlearn.tasks.numeric.pictures import MOST_PICTURES, save_pictures
from hf_reprlearn.tasks.numeric.reading import read_numeric
from hf_reprlearn.tasks.numeric.rows import Wanted
from hf_reprlearn.workflows.embedding import save_blocks


def numeric_groups(model: PreTrainedModel, inputs: Inputs) -> Iterable[Any]:
    """A file is read as in training. An argument, or a line of standard input, is one vector."""
    if inputs.path is None or inputs.path == STDIN:
        return inputs.lines()
    features = read_numeric(inputs.path, Wanted(encoding=inputs.encoding, known=known_of(model.config))).features
    return np.split(features, range(ITEMS_AT_ONCE, len(features), ITEMS_AT_ONCE))


def check_suffix(target: str | None, *suffixes: str) -> None:
    if target is not None and not target.lower().endswith(suffixes):
        raise UserError(
            f"--output_file {target} is of no kind that is written here, so end its name in {' or '.join(suffixes)}."
        )


def save_vectors(target: str, vectors: NDArray[np.float32], model: PreTrainedModel) -> None:
    """Write a NumPy array, or pictures. Those are black at the lowest value and white at the highest."""
    config = model.config
    if target.lower().endswith(".npy"):
        save_blocks(target, [vectors], config.num_features)
    elif config.image_shape is None or not 0 < len(vectors) <= MOST_PICTURES:
        raise UserError(
            f"A .png file takes 1 to {MOST_PICTURES:,} pictures, of a model that learnt from images. Use .npy."
        )
    elif config.feature_scaling == "unit":
        save_pictures(
            target, model.scaling(torch.from_numpy(vectors).to(model.device)).cpu().numpy(), config.image_shape
        )
    else:
        save_pictures(target, (vectors - vectors.min()) / (np.ptp(vectors) or 1), config.image_shape)
