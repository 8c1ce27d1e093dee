"""What every format is read into (`Table`), what a caller may say about a file (`Hints`), and what a format is."""

import ast
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, starmap
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import DataFile

Records = Iterator[tuple[int, dict[str, Any]]]
"""Objects, each with the number of its line or row."""

_RECORDS_FOR_COLUMNS = 1000


class Row(NamedTuple):
    """One record of a table.

    Attributes:
        number: The line on which the record starts, or its index in a format without lines.
        cells: The value of each column.
        joined_lines: If quotation marks join several lines that could each be a row, the cells of each line.
        word_lines: In a file with a word on each line, the line number of each word.
    """

    number: int
    cells: Mapping[str, Any]
    joined_lines: Sequence[Sequence[str]] = ()
    word_lines: Sequence[int] = ()


@dataclass(frozen=True, kw_only=True)
class Table:
    """Named columns and a stream of rows, which can be read once: `for row in table`.

    Attributes:
        source: What messages call the file or the data set.
        columns: The column names. Without a header they are "1", "2" and so on.
        read: Streams the rows with at least the columns that it is given. It may leave out the others.
        unit: What `Row.number` counts: "line", "item" or "row".
        format: The name of the format that opened the file.
        layout: The variant of that format, or the annotation tool that wrote the file, if it is known.
        has_header: Whether the source names its columns.
        class_names: For each `ClassLabel` column, the name of each integer.
        decimal_comma: Whether a number may be written as 1,5.
        text_column: The column of text or words, if the format itself says which it is.
        label_columns: The columns of labels, if the format itself says which they are.
    """

    source: str
    columns: list[str]
    read: Callable[[list[str]], Iterator[Row]]
    unit: str = "line"
    format: str = ""
    layout: str | None = None
    has_header: bool = True
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    decimal_comma: bool = False
    text_column: str | None = None
    label_columns: Sequence[str] = ()

    def __iter__(self) -> Iterator[Row]:
        return self.read(self.columns)

    def place(self, number: int) -> str:
        """Name a row for a message, as in "train.csv, line 7"."""
        return f"{self.source}, {self.unit} {number}"

    def records(self) -> Records:
        """Stream (number, cells). In CSV and TSV, a cell that holds a JSON list or object is decoded."""
        decodes = self.format == "delimited"
        for row in self:
            yield row.number, {name: decoded(cell) if decodes else cell for name, cell in row.cells.items()}


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the caller knows about a file. A format ignores the hints that do not concern it.

    Attributes:
        encoding: The text encoding, if it is not UTF-8.
        default_format: The format of a text file that neither its name nor its first lines identify.
        columns: Names that the header is likely to hold. They help to tell it from title lines.
        is_header: Makes the header of a CSV or TSV file optional. It is asked about the cells of the first row.
        line_aligned: The file is parallel text. Only a line feed ends a line, and a TSV's quotation marks are kept
            unless the whole file is quoted.
        is_benchmark: The file is a benchmark's original, so a TSV has no quoting, and columns of span tags are layers.
        keep_empty_rows: Give the empty rows of CSV, TSV and sheets too, so that results line up with the rows.
        keep_spaces: Give texts in CSV with the white space and the line ends that offsets count.
        keep_annotations: Give Label Studio's tasks whole, instead of only their data.
        keep_layers: Give all the layers of entities that a CoNLL file has, as the column `layers`.
        word_column: In CoNLL and CoNLL-U, the column of words: a name, or a number from 1 (-1 is the last).
        tag_column: Likewise, the column of tags. With `keep_layers` it may be several, between commas.
    """

    encoding: str | None = None
    default_format: str = "delimited"
    columns: Collection[str] = ()
    is_header: Callable[[list[str]], bool] | None = None
    line_aligned: bool = False
    is_benchmark: bool = False
    keep_empty_rows: bool = False
    keep_spaces: bool = False
    keep_annotations: bool = False
    keep_layers: bool = False
    word_column: str | int | None = None
    tag_column: str | int | None = None


class Format(NamedTuple):
    """A file format: how to recognise a file, and how to read it as a `Table`. Pass it to `register_format`.

    Attributes:
        name: Becomes `Table.format`, and can be a `Hints.default_format`.
        open: A function of `(file, hints)` that returns the file's `Table`.
        suffixes: File name endings that always mean this format, in lower case and without ".gz".
        recognises: A function of `(file, hints)` that says whether a file with an unknown suffix is in this format.
    """

    name: str
    open: Callable[[DataFile, Hints], Table]
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[DataFile, Hints], bool] | None = None


def empty(source: str) -> UserError:
    """Return the error for data without any example."""
    return UserError(f"{source} is empty: it holds no example. Check that it is the data you meant.")


def record_table(records: Records, source: str, unit: str = "line") -> Table:
    """Make a `Table` from a stream of dictionaries.

    Args:
        records: An iterator of `(number, cells)`, where `number` is the record's line and `cells` a dictionary.
        source: The file's name, for messages.
        unit: What the numbers count: "line", "item" or "row".

    Returns:
        A table whose columns are the keys of the first thousand records.

    Raises:
        UserError: If there is no record.
    """
    head = list(islice(records, _RECORDS_FOR_COLUMNS))
    if not head:
        raise empty(source)
    columns = list(dict.fromkeys(key for _, record in head for key in record))
    rows = starmap(Row, chain(head, records))
    return Table(source=source, columns=columns, read=lambda _: rows, unit=unit)


def numbered_columns(width: int) -> list[str]:
    """Name the columns of a table without a header."""
    return [str(number) for number in range(1, width + 1)]


def decoded(cell: Any) -> Any:
    """Return the list or the object that a text cell spells, as JSON or as Python prints it. Other cells stay."""
    if isinstance(cell, str) and cell[:1] + cell[-1:] in ("[]", "{}"):
        is_numpy = "' '" in cell or "'\n '" in cell  # as in ['a' 'b'], whose strings Python would join into one
        parsers: list[Callable[[str], Any]] = [json.loads] if is_numpy else [json.loads, ast.literal_eval]
        for parse in parsers:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := parse(cell), list | dict):
                    return value
    return cell
