"""Text files of numbers, which often have no header, and may be set apart by spaces or written as JSON lists."""

import csv
import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import USUAL_NAMES, folded
from hf_reprlearn.formats.delimited import DECLARATION, Lines, allow_long_cells, checked_rows, csv_records
from hf_reprlearn.formats.files import (
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    display_name,
    read_lines,
    suffix_of,
)
from hf_reprlearn.formats.json import JSON_OBJECT
from hf_reprlearn.formats.registry import HEAD_LINES, open_table
from hf_reprlearn.formats.table import Table, empty

logger = logging.getLogger(__name__)

NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)

_LIST = re.compile(r"\s*\[([^\[\]{}]*)\]\s*")
_NOT_LINES = (*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
_DELIMITERS = "\t;|, "
_ROWS_FOR_A_RANGE = 10
_SHORTEST_COUNT = 4  # a first line of 0, 1, 2, 3 is the header that pandas writes


def open_numeric_table(
    path: str | os.PathLike[str], encoding: str | None, named: Collection[str]
) -> tuple[Table, bool]:
    """Return the table, and whether its columns have names. If not, they are numbered from 1."""
    source, suffix = display_name(path), suffix_of(path)
    if suffix in _NOT_LINES:
        return open_table(path, encoding), True
    lines: Lines = ((number, line) for number, line in read_lines(path, encoding) if line.strip(_DELIMITERS))
    if not (head := list(islice(lines, HEAD_LINES))):
        raise empty(source)
    if _LIST.fullmatch(head[0][1]):
        lines = ((number, _LIST.sub(r"\1", line)) for number, line in chain(head, lines))
        head = list(islice(lines, HEAD_LINES))
    elif suffix in JSON_SUFFIXES or JSON_OBJECT.match(head[0][1]):
        return open_table(path, encoding), True
    allow_long_cells()
    if declared := DECLARATION.fullmatch(head[0][1]):
        head, delimiter = head[1:], declared[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: sum(_numbers(_cells(line, each)) for _, line in head))
    head = [(number, line.removeprefix("# ")) for number, line in head]  # as numpy.savetxt writes a header
    start, has_header = _find_start(head, delimiter, named, source)
    lines = chain(head[start:], lines)
    if delimiter == " ":
        lines = ((number, line.strip()) for number, line in lines)
    records = csv_records(lines, source, delimiter)
    width = len(_cells(head[start][1], delimiter))
    columns = next(records)[1][:width] if has_header else [str(number) for number in range(1, width + 1)]
    for name, count in Counter(columns).items():
        if count > 1:
            raise UserError(f"{source} has {count} columns called {name!r:.60}. Give each a name of its own.")

    def read(_: list[str]) -> Iterator[Any]:
        return checked_rows(records, source, columns, delimiter, repeats_header=has_header)

    return Table(source=source, columns=columns, read=read, decimal_comma=delimiter == ";"), has_header


def _cells(line: str, delimiter: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))]
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _find_start(head: list[tuple[int, str]], delimiter: str, named: Collection[str], source: str) -> tuple[int, bool]:
    """Return the position of the table's first line, below any titles, and whether that is a header."""
    rows = [_cells(line, delimiter) for _, line in head]
    first = next((at for at, cells in enumerate(rows) if 2 * _numbers(cells) > len(cells)), None)
    if first is None:  # most columns hold text
        first = next((at for at, cells in enumerate(rows) if _numbers(cells) and len(cells) == len(rows[-1])), None)
    if first is None:
        raise UserError(f"{source} has no row of numbers. For text, use a recipe such as glue/bow or ptb/autoencoder.")
    has_header = _is_header_of_numbers(rows[first], rows[first + 1 :], named)
    if not has_header:
        width, top = len(rows[first]), first
        while top and (len(rows[top - 1]) == width or (top == first and len(rows[top - 1]) > 1)):
            top -= 1  # a row with gaps has few numbers too, and must not pass for a title
        if headers := [at for at in range(top, first) if not _numbers(rows[at])]:
            usual = [at for at in headers if USUAL_NAMES.intersection(map(folded, rows[at]))]
            top, has_header = (usual or headers)[-1], True
        else:
            has_header = top < first and _is_header_of_numbers(rows[top], rows[top + 1 :], named)
        first = top
    if not has_header and _stands_apart(rows[first], rows[first + 1 :]):
        raise UserError(
            f"{source}, line {head[first][0]} has rising numbers that are far from those below, so it may be a header. "
            "If so, put a letter before each. If it is data, add a header above it."
        )
    if first:
        logger.warning("%s: the table begins on line %d; passed over %d above it.", source, head[first][0], first)
    return first, has_header


def _stands_apart(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row is like a header of years or wavelengths: it rises, and lies far outside each column's range."""
    rows = [row for row in [cells, *below] if len(row) == _numbers(row) == len(cells) > 1]
    if len(rows) < _ROWS_FOR_A_RANGE or rows[0] is not cells:
        return False
    numbers = np.array([[cell.replace(",", ".") for cell in row] for row in rows], float)
    first, lowest, highest = numbers[0], numbers[1:].min(0), numbers[1:].max(0)
    return bool((np.diff(first) > 0).all() and (np.maximum(first - highest, lowest - first) > highest - lowest).all())


def _is_header_of_numbers(cells: list[str], below: list[list[str]], named: Collection[str]) -> bool:
    """Whether these numbers count the columns, or stand beside a column's usual name that is no label below."""
    counted = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if len(counted) >= _SHORTEST_COUNT and counted == [str(number) for number in range(len(counted))]:
        return True
    names = {folded(cell) for cell in cells if not NUMBER.fullmatch(cell)} - set(map(folded, chain(*below)))
    return bool(names & {*USUAL_NAMES, *map(folded, named)})
