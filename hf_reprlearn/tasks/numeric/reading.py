"""Reading numeric examples and their labels, from whatever holds them."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from datasets import Dataset, IterableDataset

from hf_reprlearn.data.labels.column import LabelColumn
from hf_reprlearn.data.tables import dataset_table
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.arrays import is_array_file, labels_beside, read_arrays
from hf_reprlearn.formats.files import display_name, is_table_name, read_lines
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Row, Table
from hf_reprlearn.tasks.numeric.rows import NumericOptions, NumericRows, array_rows, labels_and_classes
from hf_reprlearn.tasks.numeric.tables import table_rows


def read_numeric(given: Any, options: NumericOptions, labels: Any = None, name: str = "The data") -> NumericRows:
    """Read numeric examples into memory.

    Args:
        given: A file, a `Dataset`, a data frame, an array, or a tuple of an array and its labels.
        wanted: Which columns to read, and whether labels are needed.
        labels: A file or an array of labels, if they are not with the examples.
        name: What messages call data that is not a file.
    """
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) == 1 < np.ndim(given[0]):
        given, labels = given
    table_options = options._replace(labels=options.labels and labels is None)
    if isinstance(given, Dataset | IterableDataset):
        rows = table_rows(dataset_table(given, name), table_options)
    elif hasattr(given, "columns"):  # a data frame
        rows = table_rows(dataset_table(Dataset.from_pandas(given, preserve_index=False), name), table_options)
    elif not isinstance(given, str | os.PathLike):
        rows = array_rows(given, name)
    elif is_array_file(given):
        examples, *rest = read_arrays(given)
        rows = array_rows(examples, display_name(given))
        labels = next((each for each in (labels, *rest) if each is not None), labels_beside(given))
    else:
        named = [*filter(None, [options.label_column, options.known.label_column]), *(options.feature_columns or ())]
        hints = Hints(encoding=options.encoding, default_format="numbers", columns=["features", *named])
        rows = table_rows(open_table(given, hints), table_options)
    if (size := rows.features.shape[1]) != (expected := options.known.size or size):
        raise UserError(
            f"{rows.source} has {size} numbers in an example, but the model reads {expected}. If a column holds "
            "labels, name it with --label_column_name."
        )
    return _with_labels(rows, labels, options) if options.labels and rows.labels is None else rows


def _with_labels(rows: NumericRows, given: Any, options: NumericOptions) -> NumericRows:
    if given is None:
        raise UserError(
            f"{rows.source} has no labels. Name a file of them, as in --train_labels_file or --test_labels_file."
        )
    table, column = _label_table(given, options)
    labels = LabelColumn(table, column, None, official=False)
    cells = [labels.add(row.cells.get(column), row.number) for row in table.read([column])]
    if len(cells) != len(rows):
        raise UserError(
            f"{rows.source} has {len(rows):,} examples, but {table.source} has {len(cells):,} labels. Give one for "
            "each, in the same order."
        )
    return replace(rows, **labels_and_classes(labels, cells, options))


def _label_table(given: Any, options: NumericOptions) -> tuple[Table, str]:
    """Return a table and its column of labels. They may be given as a table, a flat array, or the lines of a file."""
    is_file = isinstance(given, str | os.PathLike)
    source, unit = display_name(given) if is_file else "The array of labels", "row"
    if is_file and is_table_name(given):
        table = open_table(given, Hints(encoding=options.encoding, columns=[options.label_column or "label"]))
        return table, columns.label_column(table, options.label_column, [])
    if is_file and not is_array_file(given):
        values, unit = [(number, line) for number, line in read_lines(given, options.encoding) if line.strip()], "line"
    else:
        array = np.asarray(read_arrays(given)[-1] if is_file else given)
        values = list(enumerate((array.ravel() if array.shape[1:] in ((), (1,)) else array).tolist()))
    rows = (Row(number, {"label": value}) for number, value in values)
    return Table(source=source, columns=["label"], read=lambda _: rows, unit=unit), "label"
