"""NumPy's files, and the IDX files of MNIST."""

import os
import re
import tokenize
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import DataFile, display_name, open_binary
from hf_reprlearn.formats.table import Format, Hints, Row, Table

_DAMAGE_ERRORS = (
    *(ValueError, EOFError, KeyError, MemoryError, zipfile.BadZipFile, RuntimeError),
    *(tokenize.TokenError, SyntaxError, TypeError),  # NumPy reads a header as Python
)
_NUMPY = re.compile(r".*\.np[yz](\.gz)?", re.IGNORECASE)
_IDX = re.compile(r".*[.-]idx(\d[.-]\w+)?(\.gz)?", re.IGNORECASE)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def is_array_file(path: str | os.PathLike[str]) -> bool:
    return any(pattern.fullmatch(Path(path).name) for pattern in (_NUMPY, _IDX))


def labels_beside(path: str | os.PathLike[str]) -> Path | None:
    """Find the file of labels that belongs to a file of IDX images, if they are named as in MNIST."""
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
        except _DAMAGE_ERRORS as error:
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


def _open(file: DataFile, hints: Hints) -> Table:
    """Each item of the first dimension is a row, with the column `features` and perhaps `label`."""
    arrays = dict(zip(("features", "label"), map(np.atleast_1d, read_arrays(file.path)), strict=False))
    if len(set(map(len, arrays.values()))) > 1:
        raise UserError(f"{file.name} has arrays of different lengths. Give one label for each example.")
    rows = (Row(at, {name: array[at] for name, array in arrays.items()}) for at in range(len(arrays["features"])))
    return Table(source=file.name, columns=list(arrays), read=lambda _: rows, unit="row")


FORMAT = Format("arrays", _open, recognises=lambda file, _: is_array_file(file.path))
