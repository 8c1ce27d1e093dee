"""Tables of documents that a caller holds in memory, and single rows of them."""

from collections.abc import Mapping
from itertools import starmap
from typing import Any

from datasets import Dataset, IterableDataset

from hf_reprlearn.data.arrow import dataset_table
from hf_reprlearn.formats.table import Row, Table, record_table
from hf_reprlearn.runtime.texts import rows_of
from hf_reprlearn.tasks.field_generation.columns import find_columns


def as_table(inputs: Any) -> Table | None:
    """Wrap a data set, a data frame or an Arrow table. Return None for anything else."""
    if isinstance(inputs, Dataset | IterableDataset):
        return dataset_table(inputs, "The data set")
    if not hasattr(inputs, "columns"):
        return None
    columns = list(map(str, inputs.schema.names if hasattr(inputs, "to_pylist") else inputs.columns))
    rows = starmap(Row, enumerate(map(_with_text_keys, rows_of(inputs))))
    return Table(source="The table", columns=columns, read=lambda _: rows, unit="row")


def as_row(item: Any, fields: Mapping[str, str]) -> Table | None:
    """Wrap one row of a data frame, as `iloc` or `itertuples` gives it. Return None for anything else.

    A Series can also be a column of texts. It is a row if its index holds names, and either one of those is the column
    of one of the `fields`, or its own name is no column's, such as a row number.
    """
    if hasattr(item, "_asdict"):
        return record_table(enumerate([item._asdict()]), "The row", "row")
    if not hasattr(item, "iloc") or item.ndim != 1 or item.index.inferred_type != "string":
        return None
    table = record_table(enumerate([item.to_dict()]), "The row", "row")
    if isinstance(item.name, str | None):
        return table if item.name not in [*fields, *fields.values()] and find_columns(table, fields, {}) else None
    return table


def _with_text_keys(cells: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(column): cell for column, cell in cells.items()}
