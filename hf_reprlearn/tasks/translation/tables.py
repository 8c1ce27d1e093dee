"""Pairs in one table: TSV or CSV with or without a header, JSON lines, or a `Dataset`."""

import csv
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import folded
from hf_reprlearn.formats.delimited import DECLARATION, allow_long_cells, csv_records
from hf_reprlearn.formats.files import (
    JSON_SUFFIXES,
    MAX_EXAMPLE_CHARACTERS,
    PARQUET_SUFFIXES,
    STDIN,
    SURROGATE,
    WORKBOOK_SUFFIXES,
    display_name,
    read_aligned_lines,
    suffix_of,
)
from hf_reprlearn.formats.json import JSON_OBJECT
from hf_reprlearn.formats.registry import HEAD_LINES, open_table
from hf_reprlearn.formats.table import Table, empty
from hf_reprlearn.tasks.translation.languages import Languages, is_language, language_code, language_in
from hf_reprlearn.text.messages import counted

logger = logging.getLogger(__name__)

_SOURCES = {"source", "src", "sourcetext", "sourcesentence", "srctext", "input", "original", "text", "sentence"}
_TARGETS = {"target", "tgt", "trg", "targettext", "targetsentence", "tgttext", "output", "translation", "reference"}
_NOT_DELIMITED = (*JSON_SUFFIXES, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')
_NAME = re.compile(r"[\w-]+")

Rows = Iterator[tuple[int, list[str]]]


def read_table(
    path: str | os.PathLike[str], languages: Languages, names: Sequence[str] | None, encoding: str | None
) -> Iterator[tuple[str, str]]:
    """Stream (source, target). `names` are the two columns, by name or from 1 by number, if the user has named them."""
    suffix = suffix_of(path)
    if str(path) == STDIN or Path(path).is_fifo():
        raise UserError(f"{display_name(path)} is a pipe, which can be read only once. Save it to a file first.")
    head = [] if suffix in _NOT_DELIMITED else list(islice(_lines(path, encoding), HEAD_LINES))
    if not head or JSON_OBJECT.match(head[0][1]):
        return table_pairs(open_table(path, encoding), languages, names)
    return _delimited_pairs(_rows(path, encoding, head, suffix == ".csv"), str(path), languages, names)


def table_pairs(table: Table, languages: Languages, names: Sequence[str] | None) -> Iterator[tuple[str, str]]:
    """Read named columns. Those inside `translation`, the layout of the Hub's corpora, count as the row's own."""
    chosen: list[str] = []
    for row in table.read(table.columns):
        nested = row.cells.get("translation")
        cells = {**row.cells, **nested} if isinstance(nested, Mapping) else row.cells
        if not chosen:
            columns = list(nested) if isinstance(nested, Mapping) and not names else list(cells)
            if (places := _named_columns(columns, table.source, languages, names)) is None:
                raise _which_columns(table.source, columns, languages)
            chosen = [columns[place] for place in places]
        source, target = (_text(cells, column, table.place(row.number)) for column in chosen)
        yield source, target


def _text(cells: Mapping[str, Any], column: str, place: str) -> str:
    if column not in cells:
        raise UserError(f"{place} has no {column!r}. Give every example the same keys.")
    value = cells[column]
    if value is None or value != value:  # a data frame's empty cell is NaN
        return ""
    if not isinstance(value, str | int | float) or SURROGATE.search(text := str(value)):
        raise UserError(f"{place} has the text {value!r:.60}. Make it one string of valid Unicode.")
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise UserError(f"{place} is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split it.")
    return text


def _named_columns(
    columns: Sequence[str], source: str, languages: Languages, names: Sequence[str] | None
) -> list[int] | None:
    """Return the places of the source and the target, or None if these are not their names."""
    keys, spoken = list(map(folded, columns)), list(map(language_in, columns))
    candidates = [
        [[at for at, key in enumerate(keys) if key == folded(name or "\0")] for name in names or languages],
        [[at for at, column in enumerate(columns) if is_language(column, language)] for language in languages],
        [[at for at, code in enumerate(spoken) if code and is_language(code, language)] for language in languages],
        [[at for at, key in enumerate(keys) if key in usual] for usual in (_SOURCES, _TARGETS)],
    ]
    for sides in candidates[: 1 if names else None]:
        if all(sides) and sides[0] != sides[1]:
            if any(len(side) > 1 for side in sides):
                raise _which_columns(source, columns)
            return _checked(columns, [side[0] for side in sides], source, languages)
    return None


def _checked(columns: Sequence[str], places: list[int], source: str, languages: Languages) -> list[int]:
    for place, language, side in zip(places, languages, ("source", "target"), strict=True):
        found, wanted = language_in("".join(columns[place : place + 1])), language_code(language or "")
        if found and wanted and found != wanted:
            raise UserError(f"{source}: the {side} is to be in {language!r}, but its column is {columns[place]!r}.")
    return places


def _which_columns(source: str, columns: Sequence[str], languages: Languages | None = None) -> UserError:
    absent = [repr(name) for name in languages or () if name and not any(is_language(each, name) for each in columns)]
    lack = f", and none for {' or '.join(absent)}" if absent else ""
    return UserError(
        f"{source} has the columns {', '.join(f'{column!r:.30}' for column in columns[:12])}{lack}. Say "
        "which is the source and which the target, with --source_lang and --target_lang or with --text_column_names."
    )


def _lines(path: str | os.PathLike[str], encoding: str | None) -> Iterator[tuple[int, str]]:
    return (line for line in read_aligned_lines(path, encoding) if line[1].strip())


def _rows(path: str | os.PathLike[str], encoding: str | None, head: list[tuple[int, str]], is_csv: bool) -> Rows:
    """Split each line. Only a file named *.csv has a delimiter other than the tab, since sentences hold commas."""
    allow_long_cells()
    declared = DECLARATION.fullmatch(head[0][1])
    delimiter = declared[1] if declared else _delimiter(head, is_csv, str(path))
    lines = islice(_lines(path, encoding), 1 if declared else 0, None)
    if delimiter == "\t" and not _has_quoting(path, encoding):
        rows: Rows = ((number, [cell.strip() for cell in line.split("\t")]) for number, line in lines)
    else:
        rows = ((number, cells) for number, cells, _ in csv_records(lines, str(path), delimiter))
    return (row for row in rows if any(row[1]))


def _delimiter(head: list[tuple[int, str]], is_csv: bool, source: str) -> str:
    """Return the one that gives the most lines the same number of cells, two or more."""

    def regularity(delimiter: str) -> int:
        widths = [len(cells) for cells in csv.reader((line for _, line in head), delimiter=delimiter) if len(cells) > 1]
        return max(map(widths.count, widths), default=0)

    if is_csv and regularity(best := max("\t;,|", key=regularity)):
        return best
    if not any("\t" in line for _, line in head):
        raise UserError(
            f"{source} has no tab between a text and its translation. If it is one of two files, name their endings "
            "with --source_lang and --target_lang. If commas or semicolons part its columns, name it *.csv."
        )
    return "\t"


def _has_quoting(path: str | os.PathLike[str], encoding: str | None) -> bool:
    """Whether a TSV's quotation marks are a spreadsheet's. One inside a cell that does not begin with one says no."""
    wrapped = doubled = cells = 0
    for _, line in _lines(path, encoding):
        for cell in filter(None, line.split("\t")):
            cells += 1
            if _QUOTED.fullmatch(cell):
                wrapped, doubled = wrapped + 1, doubled + ('""' in cell[1:-1])
            elif '"' in cell:
                return False
    if wrapped and not doubled and wrapped < cells:
        logger.warning(
            "%s has %d cells in quotation marks, which are kept. In a file named *.csv they go.", path, wrapped
        )
    return doubled > 0 or wrapped == cells


def _delimited_pairs(
    rows: Rows, source: str, languages: Languages, names: Sequence[str] | None
) -> Iterator[tuple[str, str]]:
    head = list(islice(rows, HEAD_LINES))
    if not head:
        raise empty(source)
    start, header, places = _find_columns(head, source, languages, names)
    width = len(header or head[start][1])
    for number, cells in chain(head[start:], rows):
        if len(cells) <= max(places) or any(cells[width:]):
            raise UserError(
                f"{source}, line {number} has {counted(len(cells), 'cell')}, where {width} are expected. "
                "Repair the line, or remove it if it is a note."
            )
        if cells == header:
            logger.warning("%s, line %d repeats the header, and is passed over.", source, number)
        else:
            yield cells[places[0]], cells[places[1]]


def _find_columns(
    head: list[tuple[int, list[str]]], source: str, languages: Languages, names: Sequence[str] | None
) -> tuple[int, list[str] | None, list[int]]:
    """Return where the data starts, the header if there is one, and the places of the two texts."""
    numbers = [int(name) - 1 for name in names or () if name.isdecimal() and int(name) > 0]
    by_name = None if len(numbers) == 2 else names
    for position, (number, cells) in enumerate(head):
        if places := _named_columns(cells, source, languages, by_name):
            if position:
                logger.warning("%s: the header is line %d; passed over %d above it.", source, number, position)
            return position + 1, cells, _checked(cells, numbers, source, languages) if len(numbers) == 2 else places
        if sum(map(bool, cells)) > 1:  # what has one cell may be a title
            break
    if by_name or (not numbers and len({*map(language_in, cells)} - {None}) > 1):
        raise _which_columns(source, cells, languages)
    if not numbers and any(cells[2:]):
        raise UserError(
            f"{source} has {len(cells)} columns and no header that names the source and the target. Choose two with "
            "--text_column_names, by name or by number, as in 1,2."
        )
    below = [row for _, row in head[position + 1 :]]
    if all(map(_NAME.fullmatch, filter(None, cells))) and 2 * sum(" " in "".join(row) for row in below) > len(below):
        raise UserError(
            f"{source}, line {number} may be a header or a pair. If it is a header, name its two columns with "
            "--text_column_names. If not, add the header source, target above it."
        )
    titles = position if all(row[0] for _, row in head[:position]) and sum(map(bool, cells)) > 1 else 0
    if titles:
        logger.warning("%s: the first pair is line %d; passed over %d above it.", source, number, titles)
    return titles, None, numbers or [0, 1]
