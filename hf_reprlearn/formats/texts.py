"""Reading the texts of a table without its labels."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import NO_PREFERENCE, PreferredColumns, column_names
from hf_reprlearn.formats.delimited import warn_if_joined
from hf_reprlearn.formats.files import display_name, has_tagged_columns, read_lines, suffix_of
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.formats.text_layout import find_layout

logger = logging.getLogger(__name__)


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
    for example, _, _ in read_text_rows(path, encoding, text_column_names, preferred, keep_cells=False):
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
) -> Iterator[TextRow]:
    """Stream a table's rows. Their other columns are read only with `keep_cells`.

    With `to_tag`, an example is one string that keeps its outer spaces, so that predicted offsets fit it. A CSV or TSV
    file without a column of text then gives its lines.
    """
    try:
        names = column_names(text_column_names)
        table = open_table(path, Hints(encoding=encoding, columns=names or preferred.names))
        layout = find_layout(table, names or preferred.within(table).texts)
    except UserError as error:
        if text_column_names or not (to_tag and suffix_of(path) in (".csv", ".tsv")):
            raise
        logger.warning("%s Without one, each line is tagged whole.", error)
        yield from (TextRow(line, {"text": line}) for line in text_lines(path, encoding))
        return
    if to_tag and len(layout.columns) > 1:
        raise UserError(f"{display_name(path)} has several texts in a row. Name one column with --text_column_names.")
    columns = table.columns if keep_cells else layout.columns
    for row in table.read(columns):
        warn_if_joined(table, row)
        example, cell = layout.example(row), row.cells[layout.texts[0]]
        text = cell if isinstance(cell, str) else example["text"]
        yield TextRow(text if to_tag else example, {**dict.fromkeys(columns), **row.cells}, layout.texts)


def text_lines(path: str | os.PathLike[str], encoding: str | None) -> Iterator[str]:
    """Stream the lines of a file that has one text a line."""
    if has_tagged_columns(path):
        raise UserError(
            f"{path} is named like columns of words and tags. Give a text on each line, or to see a tagger's mistakes "
            "in this file, use `reprlearn evaluate --errors_file`."
        )
    yield from (line for _, line in read_lines(path, encoding))
