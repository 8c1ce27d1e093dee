"""CSV and TSV as people and spreadsheets save them: with any delimiter, and perhaps with title lines."""

import io
import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext
from functools import cache, partial
from itertools import chain

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.columns import USUAL_NAMES, folded
from hf_reprlearn.formats.dialect import QUOTING_ADVICE, Dialect, find_delimiter, find_dialect, without_empty_end
from hf_reprlearn.formats.files import DataFile, Lines, is_pipe, is_sheet
from hf_reprlearn.formats.formula_guard import is_own_header, unguarded
from hf_reprlearn.formats.table import Format, Hints, Row, Table, empty, numbered_columns
from hf_reprlearn.text.messages import counted

logger = logging.getLogger(__name__)

Head = list[tuple[int, str]]
Records = Iterator[tuple[int, list[str], list[str]]]

_HEAD_LINES = 50
_FULL_TITLES = 3
_DELIMITERS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_LIST_CELL = re.compile(r"""(^|[,;\t|])"?\[([\[{"']|[-\d][-+.\deE]*[,.])""")
_NAME = re.compile(r"[\w-]+")


def open_delimited(file: DataFile, hints: Hints) -> Table:
    """Read a table with a header, or with `hints.is_header` one that may have none."""
    head, declared = filled_head(file)
    if hints.is_header is None:
        usual = "," if file.suffix == ".csv" else "\t"
        start, delimiter = _find_header(head, declared or usual + _DELIMITERS.replace(usual, ""), hints, file.name)
        dialect, has_header = find_dialect(file, delimiter, head[start][0]), True
    else:  # Sentences hold commas, so without a header to go by, only a file named *.csv is split at them.
        candidates = declared or ("\t;,|" if file.suffix == ".csv" else "\t")
        dialect = find_dialect(file, find_delimiter([line for _, line in head], candidates))
        start, has_header = _find_first_row(head, dialect, hints.is_header, file.name)
    return table_from(file, file.lines(keep_damaged=True), head[: start + 1], dialect, has_header, hints)


def filled_head(file: DataFile) -> tuple[Head, str | None]:
    """Return the first lines that hold more than delimiters, and the delimiter if a sheet or "sep=;" settles it."""
    declared = _DECLARATION.fullmatch(file.first_line)
    head = [line for line in file.head[bool(declared) :] if line[1].strip().strip(_DELIMITERS + ' "')]
    if not head:
        raise empty(file.name)
    return head[:_HEAD_LINES], "," if is_sheet(file.path) else declared[1] if declared else None


def _find_header(head: Head, delimiters: str, hints: Hints, source: str) -> tuple[int, str]:
    """Return the header's position and the delimiter. The header is the first line with the most known names.

    One known name may be a cell of data, so it is enough only if each line above has a single cell, as a title does.
    """
    expected = {"text", *map(folded, hints.columns)}
    known, candidates = USUAL_NAMES | expected, []
    for preference, delimiter in enumerate(delimiters):
        below_titles = True
        for position, cells in enumerate(_filled_cells(head, delimiter)):
            names = known.intersection(map(folded, cells))
            if below_titles or len(names) > 1:
                merit = (len(names), len(cells) > 1, -position, len(cells), -preference)
                candidates.append((merit, position, delimiter))
            below_titles = below_titles and len(cells) < 2
    _, start, delimiter = max(candidates)
    if doubtful := _rows_above(head[: start + 1], delimiter, expected):
        (number, line), (first, above) = head[start], doubtful[0]
        raise UserError(
            f"{source}, line {number} looks like the header ({line!r:.60}), but line {first} above it may belong to "
            f"the table ({above!r:.60}). Name the columns with --text_column_names, or put the header first, or put "
            "an empty line below the title."
        )
    return start, delimiter


def _filled_cells(head: Head, delimiter: str) -> list[list[str]]:
    return [[cell for cell in Dialect(delimiter).split(line) if cell] for _, line in head]


def _rows_above(top: Head, delimiter: str, expected: Collection[str]) -> Head:
    """Return the lines directly above a header that have as many cells, unless they can be told to be titles.

    They are rows if a sheet was sorted with its header, or if the "header" is a row that happens to hold usual names.
    """
    rows, first = _filled_cells(top, delimiter), len(top) - 1
    while first and top[first - 1][0] == top[first][0] - 1 and len(rows[first - 1]) == len(rows[-1]):
        first -= 1
    named = [sum(folded(cell) in expected for cell in row) for row in rows[first:]]
    are_titles = named[-1] > max(named[:-1], default=0) and len(named) <= _FULL_TITLES + 1
    return [] if are_titles else top[first:-1]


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


def table_from(file: DataFile, lines: Lines, top: Head, dialect: Dialect, has_header: bool, hints: Hints) -> Table:
    """Read a table whose position in the file is known.

    Args:
        file: The file.
        lines: All its lines, which may be damaged.
        top: The title lines, and then the table's first line.
        dialect: How lines are split.
        has_header: Whether that first line names the columns.
        hints: In a `line_aligned` file, a row may leave out its last columns if they are not read.
    """
    source, (start, first_line) = file.name, top[-1]
    if titles := len(top) - 1:
        what = "header" if has_header else "first row"
        logger.warning("%s: the %s is line %d; passed over %d above it.", source, what, start, titles)
    records = dialect.records((line for line in lines if line[0] >= start), source, may_skip=True)
    first = next(records)
    names = without_empty_end(list(first[1]))
    columns = [file.check(start, name) for name in names] if has_header else numbered_columns(len(names))
    width, is_guarded = len(columns), has_header and is_own_header(first_line)

    crlf_lines = cache(partial(_crlf_lines, file))

    def read(wanted: list[str]) -> Iterator[Row]:
        needed = 1 + max(map(columns.index, wanted), default=0) if hints.line_aligned else width
        rows = records if has_header else chain([first], records)
        for number, cells, own_lines in _with_empty_rows(rows, width, hints.keep_empty_rows):
            if len(cells) < needed or any(cells[width:]):
                with one_row if len(own_lines) == 1 else nullcontext():  # a stray quotation mark may hide many rows
                    place = f"{source}, line {number}"
                    raise _ragged(place, len(cells), width, len(first[1]), dialect.delimiter, len(own_lines))
                continue
            if has_header and width > 1 and cells[:width] == columns:
                logger.warning("%s, line %d repeats the header, and is passed over.", source, number)
                continue
            is_joined = len(own_lines) > 1 and width > 1
            apart = [line.split(dialect.delimiter) for line in own_lines if line.strip()] if is_joined else []
            could_be_rows = all(len(parts) >= width for parts in apart)
            with one_row:
                file.check(number, "\n".join(own_lines))
                if hints.keep_spaces:
                    cells = _as_written(cells, own_lines, number, dialect, crlf_lines)
                named = zip(columns, map(unguarded, cells) if is_guarded else cells, strict=False)
                yield Row(number, dict(named), apart if could_be_rows else ())

    return Table(
        source=source, columns=columns, read=read, has_header=has_header, decimal_comma=dialect.delimiter == ";"
    )


def _as_written(
    cells: list[str], lines: list[str], number: int, dialect: Dialect, crlf_lines: Callable[[], set[int]]
) -> list[str]:
    """Give the texts among a row's cells their white space back, and a carriage return where the file has one."""
    if len(lines) > 1:
        lines = [line + "\r" * (at in crlf_lines()) for at, line in enumerate(lines[:-1], number)] + lines[-1:]
    written = dialect.unstripped(lines)
    if len(written) != len(cells):
        return cells
    return [
        whole if whole.split() == cell.split() and not cell.startswith(("[", "{")) else cell
        for cell, whole in zip(cells, written, strict=True)
    ]


def _crlf_lines(file: DataFile) -> set[int]:
    """Return the numbers of the lines that end in CR LF, which reading has made alike."""
    if is_pipe(file.path) or is_sheet(file.path):
        return set()
    with file.open_binary() as stream:
        lines = io.TextIOWrapper(stream, file.encoding or "utf-8", "replace", newline="")
        return {number for number, line in enumerate(lines, 1) if line.endswith("\r\n")}


def _with_empty_rows(records: Records, width: int, keeps: bool) -> Records:
    """Drop the empty records, or with `keeps` give each empty row all its cells.

    A line with nothing on it is a row only in a table of one column, and above another row: that is how a spreadsheet
    writes an empty cell there. In any other table an empty row has delimiters.
    """
    blank_from = None
    for number, cells, lines in records:
        if not any(cells) and not (keeps and lines[0].strip(" ")):
            blank_from = blank_from or number
            continue
        if keeps and width == 1 and blank_from:
            yield from ((at, [""], [""]) for at in range(blank_from, number))
        blank_from = None
        yield number, cells if any(cells) else [""] * width, lines


def _ragged(place: str, cells: int, width: int, padded: int, delimiter: str, lines: int) -> UserError:
    """`padded` is the number of cells in the first row, with the empty ones at its end."""
    found = f"{place} has {counted(cells, 'cell')}, but the table has {counted(width, 'column')}."
    if lines > 1:
        return UserError(f"{found} A quotation mark there joins {lines} lines. {QUOTING_ADVICE}")
    if width < cells <= padded:
        return UserError(f"{found} Give the column with the extra value a name in the first row, or empty it.")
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
