"""Printing results that hold a user's text."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def json_line(result: Any) -> str:
    """A terminal shows printable characters as they are. A pipe or a file gets ASCII, which any program can read."""
    is_terminal = sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8"
    line = json.dumps(result, ensure_ascii=not is_terminal)
    return line if line.isprintable() else json.dumps(result)


def vector_lines(vectors: Iterable[NDArray[np.float32]]) -> Iterator[str]:
    """Write each number with the fewest digits that give the same float32."""
    return (json.dumps([float(number) for number in vector.astype(str)]) for vector in vectors)
