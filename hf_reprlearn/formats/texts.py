"""Reading the texts of a table without its labels."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import NO_PREFERENCE, Preferred
from hf_reprlearn.formats.delimited import QUOTING_ADVICE
from hf_reprlearn.formats.files import display_name, has_tagged_columns, is_table_name, read_lines
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Row, Table
from hf_reprlearn.tasks.classification.arguments import column_names
from hf_reprlearn.tasks.classification.layout import Layout, find_layout

logger = logging.getLogger(__name__)


class TextRow(NamedTuple):
    """An input's `example`, as pipelines take it, and all its cells, of which `text_columns` have the texts."""

    example: Any
    cells: Mapping[str, Any]
    text_columns: Sequence[str] = ("text",)


def read_texts(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    text_column_names: str | Sequence[str] | None = None,
    preferred: Preferred = NO_PREFERENCE,
) -> Iterator[str | tuple[str, str] | dict[str, Any]]:
    """Stream the text, the pair, or the `text` and `choices` of every row that is not wholly empty."""
    layout = _layout(path, encoding, text_column_names, preferred)
    for row in layout.table.read(layout.columns):
        warn_if_joined(layout.table, row)
        example = layout.example(row)
        if layout.choices:
            yield example
        else:
            yield (example["text"], example["text_pair"]) if layout.is_pair else example["text"]


def read_text_rows(
    path: str | os.PathLike[str],
    encoding: str | None,
    text_column_names: str | Sequence[str] | None,
    preferred: Preferred = NO_PREFERENCE,
    to_tag: bool = False,
) -> Iterator[TextRow]:
    """Stream a table's rows, or any other file's lines. Texts `to_tag` keep their spaces, so that offsets fit."""
    layout = None
    if text_column_names or is_table_name(path):
        try:
            layout = _layout(path, encoding, text_column_names, preferred)
        except UserError as error:
            if text_column_names or not (to_tag and str(path).lower().removesuffix(".gz").endswith((".csv", ".tsv"))):
                raise
            logger.warning("%s Without one, each line is tagged whole.", error)
    if layout is None:
        yield from (TextRow(line, {"text": line}) for line in text_lines(path, encoding))
        return
    if to_tag and len(layout.columns) > 1:
        raise UserError(f"{display_name(path)} has several texts in a row. Name one column with --text_column_names.")
    for row in layout.table.read(layout.table.columns):
        warn_if_joined(layout.table, row)
        example, cell = layout.example(row), row.cells[layout.texts[0]]
        text = cell if isinstance(cell, str) else example["text"]
        yield TextRow(text if to_tag else example, {**dict.fromkeys(layout.table.columns), **row.cells}, layout.texts)


def text_lines(path: str | os.PathLike[str], encoding: str | None) -> Iterator[str]:
    if has_tagged_columns(path):
        raise UserError(
            f"{path} is named like columns of words and tags. Give a text on each line, or to see a tagger's mistakes "
            "in this file, use `reprlearn evaluate --errors_file`."
        )
    yield from (line for _, line in read_lines(path, encoding))


def _layout(
    path: str | os.PathLike[str], encoding: str | None, given: str | Sequence[str] | None, preferred: Preferred
) -> Layout:
    names = column_names(given)
    table = open_table(path, encoding, names or preferred.names)
    return find_layout(table, names or preferred.within(table).texts, None)


def warn_if_joined(table: Table, row: Row) -> None:
    """Without labels to compare, a stray quotation mark cannot be told from a quoted line break."""
    if row.lines and all(len(line) == len(table.columns) for line in row.lines):
        logger.warning("%s", joined_rows(table, row.number, len(row.lines)))


def joined_rows(table: Table, number: int, lines: int) -> str:
    return (
        f"{table.place(number)}: a quotation mark joins {lines} lines that each look like a row. If it belongs to the "
        f"text, it has to be quoted. {QUOTING_ADVICE}"
    )
