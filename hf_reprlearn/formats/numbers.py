"""Text files of numbers. They often have no header, and may be separated by spaces or written as one list a line."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import USUAL_NAMES, folded
from hf_reprlearn.formats.delimited import Head, filled_head, table_from
from hf_reprlearn.formats.dialect import Dialect, find_delimiter, find_dialect
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.table import Format, Hints, Table

NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)

_LIST = re.compile(r"\s*\[([^\[\]{}]*)\]\s*")
_ROWS_FOR_A_RANGE = 10
_SHORTEST_COUNT = 4  # a first line of 0, 1, 2, 3 is the header that pandas writes
_LONGEST_CHANCE_COUNT = 10  # and from this length on, no row of data counts so by chance
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


class DecimalMarks:
    """Checks the numbers of a table with semicolons, in which a point may mark decimals or thousands."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._marks: set[str] = set()
        self._whole: set[int] = set()
        self._like_thousands: dict[int, tuple[int, str]] = {}
        self._has_decimal_point = False

    def add(self, number: int, cells: Sequence[object]) -> None:
        """Take the cells of row `number`. Refuse a table that has both marks."""
        for column, cell in enumerate(map(str, cells)):
            if cell.isdecimal():
                self._whole.add(column)
            elif "," in cell and "," not in self._marks and NUMBER.fullmatch(cell):
                self._marks.add(",")
            elif "." in cell and not self._has_decimal_point and NUMBER.fullmatch(cell):
                self._marks.add(".")
                self._like_thousands.setdefault(column, (number, cell))
                self._has_decimal_point = not _THOUSANDS.fullmatch(cell)
        if len(self._marks) > 1:
            raise UserError(
                f"{self._table.place(number)}: some numbers have a comma and some a point. Use one decimal mark "
                "throughout, and no separator of thousands."
            )

    def finish(self) -> None:
        """Refuse a column such as 950 and 1.200, if no other number shows what a point is."""
        if not self._has_decimal_point and (columns := self._whole & self._like_thousands.keys()):
            number, cell = self._like_thousands[min(columns)]
            raise UserError(
                f"{self._table.place(number)} has {cell!r}, whose point may mark decimals or thousands. Write it as "
                f"{cell}0 for decimals, or save the numbers without separators of thousands."
            )


def _open(file: DataFile, hints: Hints) -> Table:
    (head, declared), has_lists = filled_head(file), _has_lists(file, hints)

    def bare(number: int, line: str) -> tuple[int, str]:
        """Drop a list's brackets, and the "# " with which `numpy.savetxt` starts a header."""
        line = _LIST.sub(r"\1", line) if has_lists else line
        return number, line.removeprefix("# ") if number <= head[-1][0] else line

    head = [bare(*line) for line in head]
    delimiter = declared or find_delimiter([line for _, line in head], "\t;|, ")
    start, has_header = _find_start(head, Dialect(delimiter), hints.columns, file.name)
    dialect = find_dialect(file, delimiter, head[start][0])
    lines = (bare(*line) for line in file.lines(keep_damaged=True))
    table = table_from(file, lines, head[: start + 1], dialect, has_header, hints)
    for name, count in Counter(table.columns).items():
        if count > 1:
            raise UserError(f"{file.name} has {count} columns called {name!r:.60}. Give each a name of its own.")
    return table


def _has_lists(file: DataFile, hints: Hints) -> bool:
    return hints.default_format == "numbers" and bool(_LIST.fullmatch(file.first_line))


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _find_start(head: Head, dialect: Dialect, named: Collection[str], source: str) -> tuple[int, bool]:
    """Return the position of the table's first line, below any titles, and whether that is a header."""
    rows = [dialect.split(line) for _, line in head]
    first = next((at for at, cells in enumerate(rows) if 2 * _count_numbers(cells) > len(cells)), None)
    if first is None:  # most columns hold text
        first = next(
            (at for at, cells in enumerate(rows) if _count_numbers(cells) and len(cells) == len(rows[-1])), None
        )
    if first is None:
        raise UserError(f"{source} has no row of numbers. For text, use a recipe such as glue/bow or ptb/autoencoder.")
    has_header = _is_header_of_numbers(rows[first], rows[first + 1 :], named)
    if not has_header:
        width, top = len(rows[first]), first
        while top and (len(rows[top - 1]) == width or (top == first and len(rows[top - 1]) > 1)):
            top -= 1  # a row with gaps has few numbers too, and must not pass for a title
        if headers := [at for at in range(top, first) if not _count_numbers(rows[at])]:
            usual = [at for at in headers if USUAL_NAMES.intersection(map(folded, rows[at]))]
            top, has_header = (usual or headers)[-1], True
        else:
            has_header = top < first and _is_header_of_numbers(rows[top], rows[top + 1 :], named)
        first = top
    if not has_header and _may_be_numeric_header(rows[first], rows[first + 1 :]):
        raise UserError(
            f"{source}, line {head[first][0]} has rising numbers that are far from those below, so it may be a header. "
            "If so, put a letter before each. If it is data, add a header above it."
        )
    if has_header and _may_be_counting_row(rows[first], rows[first + 1 :]):
        raise UserError(
            f"{source}, line {head[first][0]} is {head[first][1]!r:.60}, which may be the header that pandas writes "
            "or a row of data. If it is a header, put a letter before each number. If not, add a header above it."
        )
    return first, has_header


def _may_be_counting_row(cells: list[str], below: list[list[str]]) -> bool:
    """Say whether 0, 1, 2, 3 is as likely to be data: the rows below have small whole numbers in the same range."""
    values = list(chain(*below))
    if len(cells) >= _LONGEST_CHANCE_COUNT or not values or not all(map(str.isdecimal, cells + values)):
        return False
    return max(map(len, values)) == 1 and max(values) >= cells[-1]


def _may_be_numeric_header(cells: list[str], below: list[list[str]]) -> bool:
    """Say whether a row may be a header of years or wavelengths: it rises, and is far outside each column's range."""
    rows = [row for row in [cells, *below] if len(row) == _count_numbers(row) == len(cells) > 1]
    if len(rows) < _ROWS_FOR_A_RANGE or rows[0] is not cells:
        return False
    numbers = np.array([[cell.replace(",", ".") for cell in row] for row in rows], float)
    first, lowest, highest = numbers[0], numbers[1:].min(0), numbers[1:].max(0)
    return bool((np.diff(first) > 0).all() and (np.maximum(first - highest, lowest - first) > highest - lowest).all())


def _is_header_of_numbers(cells: list[str], below: list[list[str]], named: Collection[str]) -> bool:
    """Say whether a row is a header despite its numbers: they run 0, 1, 2, ..., or another cell is a usual name."""
    counted = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if len(counted) >= _SHORTEST_COUNT and counted == [str(number) for number in range(len(counted))]:
        return True
    names = {folded(cell) for cell in cells if not NUMBER.fullmatch(cell)} - set(map(folded, chain(*below)))
    return bool(names & {*USUAL_NAMES, *map(folded, named)})


FORMAT = Format("numbers", _open, recognises=_has_lists)
