"""Finding a table's labels: in one column, or in a column for each class."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from hf_reprlearn.data.labels.column import LabelColumn
from hf_reprlearn.data.labels.marks import ClassColumns, MarkedColumn, marked_columns
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.annotations.choices import PRODIGY
from hf_reprlearn.formats.table import Row, Table, decoded
from hf_reprlearn.text.messages import listed

_SAMPLE_ROWS = 200


def find_labels(
    table: Table, name: str | None, texts: Sequence[str], separator: str | None, official: bool
) -> LabelColumn:
    """Return the collector of a table's labels. Its `table` has them in its `column`, and is the one to read.

    Args:
        table: The table.
        name: The column of labels, or those of the classes with commas between them, if the user has said.
        texts: The columns of the inputs.
        separator: What separates several labels in one cell.
        official: Whether the table is one of a benchmark's own splits.
    """
    if name is not None and len(names := columns.label_names(table, name)) > 1:
        classes = [columns.label_column(table, each, texts) for each in names]
        rows = (
            row._replace(cells={**row.cells, name: {each: row.cells.get(each) for each in classes}}, joined_lines=())
            for row in table.read([*texts, *classes])
        )
        return ClassColumns(replace(table, read=lambda _: rows), name, None, official)
    others = columns.other_columns(table, texts)
    if len(others) > 1 and not (name or official or table.label_columns or columns.find(table, "label")):
        table, sample = _sampled(table, [*texts, *others])
        _refuse_class_columns(table, marked_columns(sample, others), others)
    column = columns.label_column(table, name, texts)
    if column == columns.CATS or table.layout == PRODIGY:
        table, sample = _sampled(table, [*texts, column])
        if any(isinstance(decoded(row.cells.get(column)), Mapping) for row in sample):
            return MarkedColumn(table, column, None, official)
    return LabelColumn(table, column, separator, official)


def _sampled(table: Table, names: list[str]) -> tuple[Table, list[Row]]:
    """Return a table that still has all the rows of these columns, and its first ones."""
    rows = table.read(names)
    sample = list(islice(rows, _SAMPLE_ROWS))
    return replace(table, read=lambda _: chain(sample, rows)), sample


def _refuse_class_columns(table: Table, marked: list[str], others: list[str]) -> None:
    """Ask about columns of yes and no, which may be classes, or facts such as `is_retweet` beside one label."""
    usual = list(filter(columns.is_usual_label, others))
    if len(marked) > 1 + len(usual) and set(usual) <= set(marked):
        raise UserError(
            f"{table.source} has only yes or no in {listed(marked)}. If each is a class, pass --label_column_name "
            f"{shlex.quote(','.join(marked))}. Otherwise name the one column of labels."
        )
