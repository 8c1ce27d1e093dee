"""Reading the texts of a table without its labels."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.columns import NO_PREFERENCE, PreferredColumns, column_names
from hf_reprlearn.formats.delimited import warn_if_joined
from hf_reprlearn.formats.files import MAX_RECORD_CHARACTERS, display_name, has_tagged_columns, read_lines
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.formats.text_layout import find_layout


class TextRow(NamedTuple):
    """A row of input: the `example` that a pipeline takes, all the row's `cells`, and which of them hold the texts."""

    example: Any
    cells: Mapping[str, Any]
    text_columns: Sequence[str] = ("text",)


def read_texts(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    text_column_names: str | Sequence[str] | None = None,
    preferred: PreferredColumns = NO_PREFERENCE,
) -> Iterator[str | tuple[str, str] | dict[str, Any]]:
    """Stream the text, the pair, or the `text` and `choices` of every row that is not wholly empty."""
    for example, _, _ in read_text_rows(
        path, encoding, text_column_names, preferred, keep_cells=False, keep_empty=False
    ):
        if "text_pair" in example:
            yield example["text"], example["text_pair"]
        else:
            yield example if "choices" in example else example["text"]


def read_text_rows(
    path: str | os.PathLike[str],
    encoding: str | None,
    text_column_names: str | Sequence[str] | None,
    preferred: PreferredColumns = NO_PREFERENCE,
    to_tag: bool = False,
    keep_cells: bool = True,
    keep_empty: bool = True,
) -> Iterator[TextRow]:
    """Stream a table's rows. Their other columns are read only with `keep_cells`.

    With `to_tag`, an example is one string that keeps its outer spaces, so that predicted offsets fit it. With
    `keep_empty`, an empty row is an empty text, so that results line up with the rows.
    """
    names = column_names(text_column_names)
    table = open_table(path, Hints(encoding=encoding, columns=names or preferred.names, keep_empty_rows=keep_empty))
    layout = find_layout(table, names or preferred.within(table).texts)
    if to_tag and len(layout.columns) > 1:
        raise UserError(f"{display_name(path)} has several texts in a row. Name one column with --text_column_names.")
    columns = table.columns if keep_cells else layout.columns
    for row in table.read(columns):
        warn_if_joined(table, row)
        with one_row:
            example, cell = layout.example(row), row.cells[layout.texts[0]]
            text = cell if isinstance(cell, str) else example["text"]
            yield TextRow(text if to_tag else example, {**dict.fromkeys(columns), **row.cells}, layout.texts)


def text_lines(path: str | os.PathLike[str], encoding: str | None) -> Iterator[str]:
    """Stream the lines of a file that has a text or a JSON object on each. The caller checks each text's length."""
    if has_tagged_columns(path):
        raise UserError(
            f"{path} is named like columns of words and tags. Give a text on each line, or to see a tagger's mistakes "
            "in this file, use `reprlearn evaluate --errors_file`."
        )
    yield from (line for _, line in read_lines(path, encoding, limit=MAX_RECORD_CHARACTERS))
