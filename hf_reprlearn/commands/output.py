"""Printing results that hold a user's text."""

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
    """A terminal shows printable characters as they are. A pipe or a file gets ASCII, which any program can read."""
    is_terminal = sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8"
    line = json.dumps(result, ensure_ascii=not is_terminal)
    return line if line.isprintable() else json.dumps(result)


def print_group(lines: Iterable[str]) -> None:
    """Flush at the end, since a program may await these answers before it sends more."""
    for line in lines:
        print(line)
    print(end="", flush=True)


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


def vector_lines(vectors: Iterable[NDArray[np.float32]]) -> Iterator[str]:
    """Write each number with the fewest digits that give the same float32."""
    return (json.dumps([float(number) for number in vector.astype(str)]) for vector in vectors)
