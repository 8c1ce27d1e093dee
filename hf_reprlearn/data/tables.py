"""Reading a `datasets.Dataset` as a `Table`, so that a task reads it as it reads a file."""

from collections.abc import Iterator

from datasets import Dataset, IterableDataset

from hf_reprlearn.data.arrow import BLOCK_ROWS
from hf_reprlearn.formats.table import Row, Table, record_table


def dataset_table(dataset: Dataset | IterableDataset, source: str) -> Table:
    """Wrap a data set. `source` is what messages call it."""
    if dataset.features is None:  # a stream whose columns are known only from its rows
        return record_table(enumerate(dataset), source, "row")

    def read(columns: list[str]) -> Iterator[Row]:
        blocks = dataset.with_format(None).select_columns(list(dict.fromkeys(columns))).iter(BLOCK_ROWS)
        rows = (dict(zip(block, row, strict=True)) for block in blocks for row in zip(*block.values(), strict=True))
        return (Row(number, cells) for number, cells in enumerate(rows))

    items = {column: getattr(feature, "feature", feature) for column, feature in dataset.features.items()}
    names = {column: item.names for column, item in items.items() if hasattr(item, "names")}
    return Table(source=source, columns=list(dataset.column_names), read=read, unit="row", class_names=names)
