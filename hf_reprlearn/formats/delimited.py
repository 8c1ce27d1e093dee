"""CSV and TSV as people and spreadsheets save them: with any delimiter, and perhaps with title lines."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import USUAL_NAMES, folded
from hf_reprlearn.formats.dialect import QUOTING_ADVICE, Dialect, find_delimiter, find_dialect, without_empty_end
from hf_reprlearn.formats.files import DataFile, Lines
from hf_reprlearn.formats.table import Format, Hints, Row, Table, empty, numbered_columns
from hf_reprlearn.text.messages import counted

logger = logging.getLogger(__name__)

Head = list[tuple[int, str]]

_HEAD_LINES = 50
_DELIMITERS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_LIST_CELL = re.compile(r"""(^|[,;\t|])"?\[([\[{"']|[-\d][-+.\deE]*[,.])""")
_NAME = re.compile(r"[\w-]+")


def open_delimited(file: DataFile, hints: Hints) -> Table:
    """Read a table with a header, or with `hints.is_header` one that may have none."""
    head, declared = filled_head(file)
    if hints.is_header is None:
        usual = "," if file.suffix == ".csv" else "\t"
        known = USUAL_NAMES | set(map(folded, hints.columns))
        start, delimiter = _find_header(head, declared or usual + _DELIMITERS.replace(usual, ""), known)
        dialect, has_header = find_dialect(file, delimiter, head[start][0]), True
    else:  # Sentences hold commas, so without a header to go by, only a file named *.csv is split at them.
        candidates = declared or ("\t;,|" if file.suffix == ".csv" else "\t")
        dialect = find_dialect(file, find_delimiter([line for _, line in head], candidates))
        start, has_header = _find_first_row(head, dialect, hints.is_header, file.name)
    return table_from(file.lines(), file.name, head[: start + 1], dialect, has_header, hints.line_aligned)


def filled_head(file: DataFile) -> tuple[Head, str | None]:
    """Return the first lines that hold more than delimiters, and the delimiter of Excel's line "sep=;" if any."""
    declared = _DECLARATION.fullmatch(file.first_line)
    head = [line for line in file.head[bool(declared) :] if line[1].strip().strip(_DELIMITERS + ' "')]
    if not head:
        raise empty(file.name)
    return head[:_HEAD_LINES], declared[1] if declared else None


def _find_header(head: Head, delimiters: str, known: Collection[str]) -> tuple[int, str]:
    """Return the header's position and the delimiter. The header is the first line with the most known names.

    One known name may be a cell of data, so it is enough only if each line above has a single cell, as a title does.
    """
    candidates = []
    for preference, delimiter in enumerate(delimiters):
        below_titles = True
        for position, (_, line) in enumerate(head):
            cells = [cell for cell in Dialect(delimiter).split(line) if cell]
            names = sum(name in known for name in set(map(folded, cells)))
            if below_titles or names > 1:
                merit = (names, len(cells) > 1, -position, len(cells), -preference)
                candidates.append((merit, position, delimiter))
            below_titles = below_titles and len(cells) < 2
    return max(candidates)[1:]


def _find_first_row(
    head: Head, dialect: Dialect, is_header: Callable[[list[str]], bool], source: str
) -> tuple[int, bool]:
    """Return the position of the first line below any titles, which have one cell each, and whether it is a header."""
    rows = [dialect.split(line) for _, line in head]
    start = next((at for at, cells in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    if is_header(first := rows[start]):
        return start, True
    below = rows[start + 1 :]
    are_sentences = 2 * sum(" " in "".join(row) for row in below) > len(below)
    if len(first) > 1 and are_sentences and all(map(_NAME.fullmatch, filter(None, first))):
        raise UserError(
            f"{source}, line {head[start][0]} may be a header or a row of data. If it is a header, name its columns "
            "with --text_column_names. If not, add a header above it."
        )
    return start if all(row and row[0] for row in rows[:start]) else 0, False


def table_from(
    lines: Lines, source: str, top: Head, dialect: Dialect, has_header: bool, allows_short_rows: bool = False
) -> Table:
    """Read a table whose position in the file is known.

    Args:
        lines: All the file's lines.
        source: What messages call the file.
        top: The title lines, and then the table's first line.
        dialect: How lines are split.
        has_header: Whether that first line names the columns.
        allows_short_rows: Whether a row may leave out its last columns, if they are not read.
    """
    start = top[-1][0]
    if titles := len(top) - 1:
        what = "header" if has_header else "first row"
        logger.warning("%s: the %s is line %d; passed over %d above it.", source, what, start, titles)
    records = dialect.records((line for line in lines if line[0] >= start), source)
    first = next(records)
    names = without_empty_end(list(first[1]))
    columns = names if has_header else numbered_columns(len(names))
    width = len(columns)

    def read(wanted: list[str]) -> Iterator[Row]:
        needed = 1 + max(map(columns.index, wanted), default=0) if allows_short_rows else width
        for number, cells, own_lines in records if has_header else chain([first], records):
            if not any(cells):
                continue
            if len(cells) < needed or any(cells[width:]):
                raise _ragged(f"{source}, line {number}", len(cells), width, dialect.delimiter, len(own_lines))
            if has_header and width > 1 and cells[:width] == columns:
                logger.warning("%s, line %d repeats the header, and is passed over.", source, number)
                continue
            is_joined = len(own_lines) > 1 and width > 1
            apart = [line.split(dialect.delimiter) for line in own_lines if line.strip()] if is_joined else []
            could_be_rows = all(len(parts) >= width for parts in apart)
            yield Row(number, dict(zip(columns, cells, strict=False)), apart if could_be_rows else ())

    return Table(
        source=source, columns=columns, read=read, has_header=has_header, decimal_comma=dialect.delimiter == ";"
    )


def _ragged(place: str, cells: int, width: int, delimiter: str, lines: int) -> UserError:
    found = f"{place} has {counted(cells, 'cell')}, but the table has {counted(width, 'column')}."
    if lines > 1:
        return UserError(f"{found} A quotation mark there joins {lines} lines. {QUOTING_ADVICE}")
    if cells > width:
        return UserError(f"{found} A cell may hold the delimiter {delimiter!r}. {QUOTING_ADVICE}")
    return UserError(
        f"{found} Add what is missing, remove the line if it is a note, or put a text that holds a line break in "
        "quotation marks."
    )


def warn_if_joined(table: Table, row: Row) -> None:
    """Warn if quotation marks join lines that each look like a row. Without labels this cannot be decided."""
    if row.joined_lines and all(len(line) == len(table.columns) for line in row.joined_lines):
        logger.warning("%s", joined_rows_message(table, row.number, len(row.joined_lines)))


def joined_rows_message(table: Table, number: int, lines: int) -> str:
    return (
        f"{table.place(number)}: a quotation mark joins {lines} lines that each look like a row. If it belongs to the "
        f"text, it has to be quoted. {QUOTING_ADVICE}"
    )


def _has_list_cells(file: DataFile, hints: Hints) -> bool:
    """Recognise a header above rows of lists, even where the caller expects a word or a number in each cell."""
    lines = [line for _, line in file.head[:_HEAD_LINES] if line.strip(_DELIMITERS)]
    has_list = ["]" in line and bool(_LIST_CELL.search(line)) for line in lines]
    first = has_list.index(True) if any(has_list) else 0
    filled = [is_list or "[]" in line for is_list, line in zip(has_list[first:], lines[first:], strict=True)]
    return first > 0 and 2 * sum(filled) > len(filled)


FORMAT = Format("delimited", open_delimited, recognises=_has_list_cells)
