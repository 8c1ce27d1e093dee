"""Reading the texts of a table without its labels."""

import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any

from hf_reprlearn.data.labelled.arguments import column_names
from hf_reprlearn.data.labelled.columns import NO_PREFERENCE, Preferred
from hf_reprlearn.data.labelled.delimited import QUOTING_ADVICE
from hf_reprlearn.data.labelled.formats import open_table
from hf_reprlearn.data.labelled.layout import find_layout
from hf_reprlearn.data.labelled.table import Row, Table

logger = logging.getLogger(__name__)


def read_texts(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    text_column_names: str | Sequence[str] | None = None,
    preferred: Preferred = NO_PREFERENCE,
) -> Iterator[str | tuple[str, str] | dict[str, Any]]:
    """Stream the text, the pair, or the `text` and `choices` of every row that is not wholly empty."""
    names = column_names(text_column_names)
    table = open_table(path, encoding, names or preferred.names)
    layout = find_layout(table, names or preferred.within(table).texts, None)
    for row in table.read(layout.columns):
        warn_if_joined(table, row)
        example = layout.example(row)
        if layout.choices:
            yield example
        else:
            yield (example["text"], example["text_pair"]) if layout.is_pair else example["text"]


def warn_if_joined(table: Table, row: Row) -> None:
    """Without labels to compare, a stray quotation mark cannot be told from a quoted line break."""
    if row.lines and all(len(line) == len(table.columns) for line in row.lines):
        logger.warning("%s", joined_rows(table, row.number, len(row.lines)))


def joined_rows(table: Table, number: int, lines: int) -> str:
    return (
        f"{table.place(number)}: a quotation mark joins {lines} lines that each look like a row. If it belongs to the "
        f"text, it has to be quoted. {QUOTING_ADVICE}"
    )
