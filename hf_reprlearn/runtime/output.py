"""Printing results on standard output."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.claims import FULL_DISK


def json_line(result: Any) -> str:
    """Encode a result as JSON: with printable characters unescaped for a terminal, and otherwise in ASCII."""
    is_terminal = sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8"
    line = json.dumps(result, ensure_ascii=not is_terminal)
    return line if line.isprintable() else json.dumps(result)


def flushing_between(groups: Iterable[Any]) -> Iterator[Any]:
    """Flush standard output before waiting for the next group of inputs, whose sender may be waiting for results."""
    for group in groups:
        yield group
        sys.stdout.flush()


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    """Turn a write that finds no room, such as one to redirected standard output, into a message."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        with suppress(OSError):  # the stream is no file
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would flush it again at exit
        place = error.filename or "The output"
        raise UserError(f"{place} could not be written whole ({error.strerror}). Make room on the disk.") from error


def short_floats(vector: NDArray[np.float32]) -> list[float]:
    """Return the numbers as floats that print with the fewest digits that give the same float32."""
    return [float(number) for number in vector.astype(str)]
