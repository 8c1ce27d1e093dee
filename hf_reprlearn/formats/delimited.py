"""CSV and TSV: a user's tables as spreadsheets save them, and benchmarks' files, which have no quoting."""

import csv
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import USUAL_NAMES, folded
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS
from hf_reprlearn.formats.table import Row, Table, empty
from hf_reprlearn.tasks.classification.benchmarks import LabelledBenchmark, recognise
from hf_reprlearn.text.messages import counted

logger = logging.getLogger(__name__)

Lines = Iterator[tuple[int, str]]

QUOTING_ADVICE = 'Put such a cell in quotation marks, and write each one inside it twice: "a ""good"" film".'

_DELIMITERS = ",;\t|"
DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'"[^"]*(""[^"]*)+"')


def unquoted_table(
    lines: Lines, source: str, columns: list[str], benchmark: LabelledBenchmark | None = None, delimiter: str = "\t"
) -> Table:
    """Read the lines below a benchmark's header. A space as the delimiter sets off only the first cell."""

    def read(_: list[str]) -> Iterator[Row]:
        for number, line in lines:
            if not line.strip():
                continue
            cells = line.split(delimiter, 1 if delimiter == " " else -1)
            if columns[-1] == "gold_label" and len(cells) > len(columns):  # some SNLI rows have more annotators
                cells[len(columns) - 1 :] = cells[-1:]
            if len(cells) != len(columns):
                raise UserError(
                    f"{source}, line {number} has {len(cells)} cells, but this benchmark's rows have {len(columns)} "
                    "and no quoting. Repair the line, or fetch the file again."
                )
            yield Row(number, dict(zip(columns, cells, strict=True)))

    return Table(source=source, columns=columns, read=read, original=True, benchmark=benchmark or recognise(columns))


def without_quoting(lines: Lines, source: str, is_certain: bool) -> Lines:
    """Pass on a benchmark's lines, and look for a sign that a spreadsheet has saved them with quoting.

    That is only worth a warning if the file `is_certain` to be a benchmark's, since a text may be written that way.
    """
    for number, line in lines:
        yield number, line
        if '""' in line and any(map(_QUOTED_CELL.fullmatch, line.split("\t"))):
            found = f"{source}, line {number} has a cell in CSV quoting, but the header is that of a file without it."
            if not is_certain:
                raise UserError(f"{found} If the file is your own, rename its first column.")
            logger.warning("%s Its quotation marks are kept.", found)
            break
    yield from lines


def allow_long_cells() -> None:
    """Call this before trying delimiters: with a wrong one, a whole line is a single cell."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_EXAMPLE_CHARACTERS))


def quoted_table(head: list[tuple[int, str]], rest: Lines, source: str, usual: str, wanted: Collection[str]) -> Table:
    """Read a table whose header is among the lines of `head`, and likely names one of the `wanted` columns.

    `usual` is the delimiter that the file's name suggests.
    """
    allow_long_cells()
    delimiters = usual + _DELIMITERS.replace(usual, "")
    if head and (declared := DECLARATION.fullmatch(head[0][1])):
        head, delimiters = head[1:], declared[1]
    start, delimiter = _find_header(head, delimiters, USUAL_NAMES | set(map(folded, wanted)), source)
    if above := [number for number, line in head[:start] if any(_cells(line, delimiter))]:
        logger.warning("%s: the header is line %d; passed over %d above it.", source, head[start][0], len(above))
    records = csv_records(chain(head[start:], rest), source, delimiter)
    _, columns, _ = next(records)
    while columns and not columns[-1]:
        columns.pop()
    return Table(
        source=source,
        columns=columns,
        read=lambda _: checked_rows(records, source, columns, delimiter),
        decimal_comma=delimiter == ";",
        benchmark=recognise(columns),
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _find_header(head: list[tuple[int, str]], delimiters: str, known: Collection[str], source: str) -> tuple[int, str]:
    """Return the header's position and the delimiter. The header is the first line with the most known names.

    One known name may be a cell of data, so it is enough only if each line above has a single cell, as a title does.
    """
    candidates = []
    for preference, delimiter in enumerate(delimiters):
        below_titles = True
        for position, (_, line) in enumerate(head):
            cells = [cell for cell in _cells(line, delimiter) if cell]
            names = len({folded(cell) for cell in cells} & set(known))
            if line.strip(_DELIMITERS + ' "') and (below_titles or names > 1):
                merit = (names, len(cells) > 1, -position, len(cells), -preference)
                candidates.append((merit, position, delimiter))
            below_titles = below_titles and len(cells) < 2
    if not candidates:
        raise empty(source)
    return max(candidates)[1:]


def csv_records(
    lines: Iterable[tuple[int, str]], source: str, delimiter: str
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Stream the number of each record's first line, its cells, and its lines."""
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        for numbered in lines:
            taken.append(numbered)
            yield numbered[1] + "\n"

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
            yield taken[0][0], [cell.strip() for cell in cells], [line for _, line in taken]
            taken.clear()
    except csv.Error as error:
        if "limit" in str(error):
            cause = f"is never closed, or a cell is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters"
        elif "end of data" in str(error):
            cause = "is never closed"
        elif len(taken) > 1:
            cause = f"is not closed, or text follows its closing mark on line {taken[-1][0]}"
        else:
            cause = "is closed before the cell ends (even a space may not follow it)"
        raise UserError(
            f"{source}, line {taken[0][0]}: a quotation mark that opens a cell {cause}. {QUOTING_ADVICE}"
        ) from error


def checked_rows(
    records: Iterable[tuple[int, list[str], list[str]]],
    source: str,
    columns: list[str],
    delimiter: str,
    repeats_header: bool = True,
) -> Iterator[Row]:
    """Refuse ragged records. If the table has a header that it may repeat, that is passed over."""
    width = len(columns)
    for number, cells, lines in records:
        if not any(cells):
            continue
        if len(cells) < width or any(cells[width:]):
            raise _ragged(f"{source}, line {number}", cells, width, delimiter, len(lines))
        if repeats_header and width > 1 and cells[:width] == columns:
            logger.warning("%s, line %d repeats the header, and is passed over.", source, number)
            continue
        apart = [line.split(delimiter) for line in lines if line.strip()] if len(lines) > 1 and width > 1 else []
        could_be_rows = all(len(parts) >= width for parts in apart)
        yield Row(number, dict(zip(columns, cells, strict=False)), apart if could_be_rows else ())


def _ragged(place: str, cells: list[str], width: int, delimiter: str, lines: int) -> UserError:
    found = f"{place} has {counted(len(cells), 'cell')}, but the header names {width}."
    if lines > 1:
        return UserError(f"{found} A quotation mark there joins {lines} lines. {QUOTING_ADVICE}")
    if len(cells) > width:
        return UserError(f"{found} A cell may hold the delimiter {delimiter!r}. {QUOTING_ADVICE}")
    return UserError(
        f"{found} Add what is missing, remove the line if it is a note, or put a text that holds a line break in "
        "quotation marks."
    )
