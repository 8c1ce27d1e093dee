"""CSV and TSV without a header, whose columns the user gives by number."""

import re
from collections.abc import Collection

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import USUAL_NAMES, folded
from hf_reprlearn.formats.delimited import filled_head, table_from
from hf_reprlearn.formats.dialect import Dialect, find_delimiter, find_dialect
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.table import Format, Hints, Table
from hf_reprlearn.text.messages import listed

_NEVER_DATA = {"text", "label", "labels"}
_NAME = re.compile(r"([^\W\d][\w-]*)?")


def are_numbers(names: Collection[str]) -> bool:
    """Say whether columns are given, and all by number."""
    return bool(names) and all(name.isascii() and name.isdigit() for name in names)


def may_be_header(place: str, cells: Collection[str]) -> UserError:
    """Return the error for a first row that could also be the names of the columns."""
    return UserError(
        f"{place} may be a header or a row of data: {listed(cells)}. If it is a header, give --text_column_names and "
        "--label_column_name its names. If it is data, move it further down."
    )


def _top(file: DataFile) -> tuple[list[tuple[int, str]], list[list[str]], str]:
    """Return the lines down to the first row, the cells of the rows from there on, and the delimiter.

    Lines of one cell above that row are titles, if they are few and open no quoted text.
    """
    head, declared = filled_head(file)
    delimiter = declared or find_delimiter([line for _, line in head], "\t;,|", enough=0.8)
    rows = [Dialect(delimiter).split(line) for _, line in head]
    start = next((at for at, cells in enumerate(rows) if len(cells) > 1), 0)
    opens_a_quote = any(line.count('"') % 2 for _, line in head[:start])
    if opens_a_quote or 2 * start >= len(rows):
        start = 0
    return head[: start + 1], rows[start:], delimiter


def _recognises(file: DataFile, hints: Hints) -> bool:
    if hints.default_format != "delimited" or hints.is_header or not are_numbers(hints.columns):
        return False
    first = [cell for cell in _top(file)[1][0] if cell]
    names = set(map(folded, first))
    is_from_pandas = are_numbers(first) and names.issuperset(hints.columns)  # which calls its columns 0, 1, ...
    return not (is_from_pandas or names & _NEVER_DATA or len(names & USUAL_NAMES) > 1)


def _open(file: DataFile, hints: Hints) -> Table:
    top, (first, *below), delimiter = _top(file)
    recurs = any(cell and cell == other for row in below for cell, other in zip(first, row, strict=False))
    are_sentences = 2 * sum(" " in "".join(row) for row in below) > len(below)
    is_from_pandas = first == list(map(str, range(len(first))))
    if is_from_pandas or (are_sentences and not recurs and all(map(_NAME.fullmatch, first))):
        raise may_be_header(f"{file.name}, line {top[-1][0]}", first)
    return table_from(file, file.lines(keep_damaged=True), top, find_dialect(file, delimiter, top[-1][0]), False, hints)


FORMAT = Format("headerless", _open, recognises=_recognises)
