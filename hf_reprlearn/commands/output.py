"""Printing results that hold a user's text."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.data.files import check_distinct, write_text_atomically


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
def printing_to(output_file: str | None, input_file: str | None, encoding: str) -> Iterator[None]:
    """Send what is printed to a file, if one is named. It appears only if all goes well."""
    if output_file is None:
        yield
        return
    check_distinct("output_file", output_file, [input_file])
    with write_text_atomically(output_file, encoding) as stream, redirect_stdout(stream):
        yield


def vector_lines(vectors: Iterable[NDArray[np.float32]]) -> Iterator[str]:
    """Write each number with the fewest digits that give the same float32."""
    return (json.dumps([float(number) for number in vector.astype(str)]) for vector in vectors)
