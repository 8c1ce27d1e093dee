"""Splitting lines into cells: which delimiter a file has, and whether its quotation marks are CSV quoting."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, DataFile, Lines, is_pipe

logger = logging.getLogger(__name__)

QUOTING_ADVICE = 'Put such a cell in quotation marks, and write each one inside it twice: "a ""good"" film".'

_QUOTED_CELL = re.compile(r'"[^"]*(""[^"]*)*"')


class QuotingError(UserError):
    """A quotation mark that CSV does not allow."""


class Dialect(NamedTuple):
    """How lines are split. A space as the `delimiter` stands for any run of white space."""

    delimiter: str
    is_quoted: bool = True

    def split(self, line: str) -> list[str]:
        """Split one line, without the empty cells at its end. Faulty quoting is tolerated."""
        line = " ".join(line.split()) if self.delimiter == " " else line.strip(" ")
        cells = parse_line(line, self.delimiter) if self.is_quoted else line.split(self.delimiter)
        if cells is None:
            cells = [re.sub(r'^"(.+)"$', r"\1", cell.strip()) for cell in line.split(self.delimiter)]
        return without_empty_end([cell.strip() for cell in cells])

    def unstripped(self, lines: Sequence[str]) -> list[str]:
        """Split the lines of one record, and keep the white space in each cell. Return nothing if that is faulty."""
        if not self.is_quoted:
            return lines[0].split(self.delimiter)
        try:
            return next(_parse((f"{line}\n" for line in lines), self.delimiter, skips_spaces=False))
        except csv.Error:
            return []

    def records(self, lines: Lines, source: str, may_skip: bool = False) -> Iterator[tuple[int, list[str], list[str]]]:
        """Stream each record's first line number, its cells and its lines. A quoted cell may hold line breaks.

        With `may_skip`, faulty quoting within one line below the first is a bad row. A quotation mark that stays open
        never is, since nothing says where its row ends.
        """
        if not self.is_quoted:
            yield from ((at, [cell.strip() for cell in line.split(self.delimiter)], [line]) for at, line in lines)
            return
        taken: list[tuple[int, str]] = []

        def feed() -> Iterator[str]:
            for number, line in lines:
                taken.append((number, line))
                yield (" ".join(line.split()) if self.delimiter == " " else line) + "\n"

        is_first = True
        while True:
            try:
                for cells in _parse(feed(), self.delimiter):
                    yield taken[0][0], [cell.strip() for cell in cells], [line for _, line in taken]
                    taken.clear()
                    is_first = False
                return
            except csv.Error as error:
                is_closed = len(taken) == 1 and "expected after" in str(error) and taken[0][1].count('"') % 2 == 0
                with one_row if may_skip and is_closed and not is_first else nullcontext():
                    raise _quoting_error(str(error), f"{source}, line {taken[0][0]}", taken) from error
                taken.clear()


def _quoting_error(reason: str, place: str, lines: Sequence[tuple[int, str]]) -> QuotingError:
    if "limit" in reason:
        cause = f"is never closed, or a cell is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters"
    elif "end of data" in reason:
        cause = "is never closed"
    elif len(lines) > 1:
        cause = f"is not closed, or text follows its closing mark on line {lines[-1][0]}"
    else:
        cause = "is closed before the cell ends (even a space may not follow it)"
    return QuotingError(f"{place}: a quotation mark that opens a cell {cause}. {QUOTING_ADVICE}")


def without_empty_end(cells: list[str]) -> list[str]:
    """Drop the empty cells with which a spreadsheet pads a row."""
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_line(line: str, delimiter: str) -> list[str] | None:
    """Split one line as CSV. Return None if its quoting is faulty."""
    try:
        return next(_parse([line], delimiter))
    except csv.Error:
        return None


def _parse(lines: Iterable[str], delimiter: str, skips_spaces: bool = True) -> Iterator[list[str]]:
    """Run `csv.reader`. Its limit on a cell's length is global, so it is raised only while a long record is parsed."""
    limit, size = csv.field_size_limit(), 0

    def feed() -> Iterator[str]:
        nonlocal size
        for line in lines:
            if (size := size + len(line)) > limit:
                csv.field_size_limit(max(limit, MAX_EXAMPLE_CHARACTERS))
            yield line

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=skips_spaces, strict=True)
    while True:
        try:
            cells = next(reader, None)
        finally:
            if size > limit:
                csv.field_size_limit(limit)
        if cells is None:
            return
        size = 0
        yield cells


def find_delimiter(lines: Sequence[str], candidates: str, min_cells: int = 2, enough: float = 1.0) -> str:
    """Return the delimiter that gives the most lines the same number of cells. Of equally good ones, the first.

    Args:
        lines: A sample of the file.
        candidates: The possible delimiters.
        min_cells: Lines with fewer cells do not count.
        enough: All delimiters that fit this share of the lines are equally good.
    """

    def regular_lines(delimiter: str) -> float:
        widths = Counter(width for line in lines if (width := len(Dialect(delimiter).split(line))) >= min_cells)
        return min(max(widths.values(), default=0), enough * len(lines))

    return max(candidates, key=regular_lines)


def has_escaped_quote(line: str) -> bool:
    """Say whether a tab-separated line has a quoted cell with "" inside it, as only a CSV writer produces."""
    return '""' in line and any('""' in cell[1:-1] and _QUOTED_CELL.fullmatch(cell) for cell in line.split("\t"))


def find_dialect(file: DataFile, delimiter: str, first_line: int = 0) -> Dialect:
    """Decide whether CSV quoting applies from `first_line` on. Only tab-separated files are ever without it.

    Many programs write TSV with no quoting at all. So a TSV that is not valid CSV, and has no escaped quotation mark
    either, keeps its quotation marks as text. Parallel text often has whole sentences in quotation marks, so it keeps
    them unless the file is plainly quoted.
    """
    if delimiter != "\t":
        return Dialect(delimiter)

    def lines() -> Lines:
        return (line for line in file.preview() if line[0] >= first_line)

    if not any('"' in line for _, line in lines()):
        return Dialect(delimiter, is_quoted=is_pipe(file.path))  # the rest of a pipe has not been seen
    if file.line_aligned:
        return Dialect(delimiter, _is_plainly_quoted(lines(), file.name))
    try:
        for _ in Dialect(delimiter).records(lines(), file.name):
            pass
    except QuotingError:
        if not any(has_escaped_quote(line) for _, line in lines()):
            logger.warning("%s is not quoted as CSV is, so its quotation marks are read as text.", file.name)
            return Dialect(delimiter, is_quoted=False)
    return Dialect(delimiter)


def _is_plainly_quoted(lines: Lines, source: str) -> bool:
    """Say whether every quotation mark fits CSV quoting, and either one is escaped or all cells are quoted."""
    quoted = escaped = cells = 0
    for _, line in lines:
        for cell in filter(None, line.split("\t") if line.strip() else ()):
            cells += 1
            if _QUOTED_CELL.fullmatch(cell):
                quoted, escaped = quoted + 1, escaped + ('""' in cell[1:-1])
            elif '"' in cell:
                return False
    if quoted and not escaped and quoted < cells:
        logger.warning(
            "%s has %d cells in quotation marks, which are kept. In a file named *.csv they go.", source, quoted
        )
    return escaped > 0 or quoted == cells
