"""NumPy's files, and the IDX files of MNIST."""

import math
import os
import re
import tokenize
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name, open_binary
from hf_reprlearn.tasks.numeric.rows import NumericRows

_OF_DAMAGE = (
    *(ValueError, EOFError, KeyError, MemoryError, zipfile.BadZipFile, RuntimeError),
    *(tokenize.TokenError, SyntaxError, TypeError),  # NumPy reads a header as Python
)
_NUMPY = re.compile(r".*\.np[yz](\.gz)?", re.IGNORECASE)
_IDX = re.compile(r".*[.-]idx(\d[.-]\w+)?(\.gz)?", re.IGNORECASE)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def is_array_file(path: str | os.PathLike[str]) -> bool:
    return any(pattern.fullmatch(Path(path).name) for pattern in (_NUMPY, _IDX))


def labels_beside(path: str | os.PathLike[str]) -> Path | None:
    """Find the labels of IDX images, by MNIST's names."""
    name = re.sub(r"images([.-])idx3", r"labels\1idx1", Path(path).name)
    found = Path(path).expanduser().with_name(name)
    return found if name != Path(path).name and found.is_file() else None


def read_arrays(path: str | os.PathLike[str]) -> list[NDArray[Any]]:
    """Return a file's array, or an archive's examples and then their labels."""
    source = display_name(path)
    with open_binary(path) as stream:
        try:
            found = np.load(stream) if _NUMPY.fullmatch(Path(path).name) else _read_idx(stream)
            if isinstance(found, np.ndarray):
                return [found]
            arrays = sorted(found.values(), key=lambda array: -array.ndim) if len(found) <= 2 else []
        except _OF_DAMAGE as error:
            raise UserError(
                f"{source} is cut short, is not what its name says, or holds Python objects. Save an array of numbers "
                "with numpy.save, or fetch the file again."
            ) from error
    if not arrays or [array.ndim for array in arrays[1:]] not in ([], [1]):
        raise UserError(
            f"{source} holds {', '.join(found) or 'nothing':.100}. Save one array of examples, and perhaps a flat one "
            "of labels."
        )
    return arrays


def _read_idx(stream: BinaryIO) -> NDArray[Any]:
    """Two zero bytes, the type, the number of dimensions, their sizes, and then the numbers, all big-endian."""
    first, second, kind, rank = stream.read(4)
    shape = np.frombuffer(stream.read(4 * rank), ">u4").tolist()
    if first or second or len(shape) != rank:
        raise ValueError("not an IDX file")
    return np.frombuffer(stream.read(), _IDX_TYPES[kind]).reshape(shape)


def array_rows(values: ArrayLike, source: str) -> NumericRows:
    """Take `(examples, ...)` numbers. Bytes stay bytes, which is a quarter of the memory."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise UserError(f"{source} has examples of different sizes. Give each as many numbers.") from error
    if array.dtype.kind not in "buif" or array.ndim < 2 or not array.size:
        raise UserError(
            f"{source} is an array of {array.dtype} in the shape {array.shape}. Give numbers in the shape (examples, "
            "features), or (examples, height, width) for images."
        )
    with np.errstate(over="ignore"):
        features = array.reshape(len(array), -1).astype(np.uint8 if array.dtype == np.uint8 else np.float32, copy=False)
    if not math.isfinite(features.sum(dtype=np.float64)):
        row = int(np.isfinite(features).all(1).argmin())
        raise UserError(f"{source}, row {row} has a number that is NaN, infinite or beyond float32. Mend or remove it.")
    return NumericRows(source, features, image_shape=image_shape(array.shape[1:]))


def image_shape(shape: tuple[int, ...]) -> list[int] | None:
    """Return the shape of one example if that is (height, width), or (height, width, 3) for colours."""
    if len(shape) == 2 or shape[2:] == (1,):
        return list(shape[:2])
    return list(shape) if shape[2:] == (3,) else None
