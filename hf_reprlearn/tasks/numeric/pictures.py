"""Showing vectors of pixels."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import needing_extra
from hf_reprlearn.storage.files import write_atomically

MOST_PICTURES = 1000
_IN_A_ROW = 10


def save_pictures(path: str | os.PathLike[str], pixels: NDArray[Any], shape: Sequence[int]) -> None:
    """Write `(pictures, size)` values from 0 to 1 as one PNG file, ten in a row."""
    with needing_extra("images", "A picture"):
        from PIL import Image
    across = min(len(pixels), _IN_A_ROW)
    tiles = np.pad(pixels, [(0, -len(pixels) % across), (0, 0)]).reshape(-1, across, *shape)
    grid = tiles.swapaxes(1, 2).reshape(-1, across * shape[1], *shape[2:])
    with write_atomically(path) as stream:
        Image.fromarray((255 * grid.clip(0, 1)).round().astype(np.uint8)).save(stream, "PNG")
