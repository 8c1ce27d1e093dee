"""The forms in which users give a model of images its inputs."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import is_table_name
from hf_reprlearn.formats.images import Pixels, is_image_name, read_image
from hf_reprlearn.runtime.inputs import Groups, Inputs, Line
from hf_reprlearn.tasks.images.metadata import listed_path
from hf_reprlearn.tasks.images.tables import USUAL_COLUMNS, ImageTable

_DEVICE_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")  # their files, such as /dev/stdin, stand for others elsewhere


def is_one(inputs: Any) -> bool:
    """Whether this is one image. An array of numbers is, unless it has four axes, or three that cannot be colours.

    An array that may have its colours first counts as one, so that `read_image` refuses it.
    """
    if isinstance(inputs, np.ndarray):
        has_colours = inputs.ndim == 3 and (inputs.shape[2] in (1, 3, 4) or len(inputs) in (3, 4))
        return inputs.dtype.kind not in "UO" and (inputs.ndim < 3 or has_colours)
    return isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable | Dataset)


def checked_image(item: Any, size: int) -> Pixels:
    """Read one input: whatever `read_image` takes, or a data set's row that has such a cell."""
    if isinstance(item, Mapping) and "bytes" not in item:
        item = next((item[column] for column in USUAL_COLUMNS if column in item), item)
    return read_image(item, size)


def read_images(inputs: Inputs) -> Groups:
    """Return the images of a folder or a table. Each argument, or each line of any other input, is a path.

    Paths in a file start from its folder. Arguments and those from a pipe start from the working directory.
    """
    if inputs.text_column_names or inputs.text_pair is not None:
        raise UserError("This model reads images, so leave --text_column_names and --text_pair out.")
    if inputs.input_file is not None:
        path = Path(inputs.input_file).expanduser()
        if path.is_dir() or is_table_name(path):
            return [_images_of(ImageTable.open(path, encoding=inputs.encoding))]
        if is_image_name(path):
            return [[path]]
        if path.is_file() and str(path.parent) not in _DEVICE_FOLDERS:
            return (map(partial(_listed_in, path.parent), group) for group in inputs.lines())
    return inputs.lines()


def _listed_in(folder: Path, line: Line) -> Line:
    return line._replace(example=str(listed_path(folder, line.example))) if line.example.strip() else line


def _images_of(images: ImageTable) -> Iterator[Any]:
    for row in images.table.read([images.column]):
        if (image := images.image(row)) in (None, ""):
            raise UserError(f"{images.table.place(row.number)} has no image. Name one, or remove the row.")
        yield image
