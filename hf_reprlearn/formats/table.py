"""What every format is read into: named columns and a stream of numbered rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, starmap
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.classification.benchmarks import LabelledBenchmark, recognise

DOCCANO, LABEL_STUDIO, PRODIGY = "doccano", "Label Studio", "Prodigy"

_ROWS_AT_ONCE = 1000


class Row(NamedTuple):
    """`lines` has the cells of each line of a row that runs over several, if each could be a row of its own."""

    number: int
    cells: Mapping[str, Any]
    lines: Sequence[Sequence[str]] = ()


@dataclass(frozen=True, kw_only=True)
class Table:
    """`read` streams the rows, once, with at least the columns that it is asked for.

    `original` is true of a benchmark's own file, and `benchmark` is set if the layout also tells which one's.
    `class_names` has the names of each `ClassLabel` column. `tool` is the one that has exported it, and
    `label_columns` are then those that the annotators have filled in, and `shown_column` the text that they saw.
    """

    source: str
    columns: list[str]
    read: Callable[[list[str]], Iterator[Row]]
    unit: str = "line"
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    decimal_comma: bool = False
    original: bool = False
    benchmark: LabelledBenchmark | None = None
    tool: str | None = None
    label_columns: Sequence[str] = ()
    shown_column: str | None = None

    def place(self, number: int) -> str:
        return f"{self.source}, {self.unit} {number}"


def empty(source: str) -> UserError:
    return UserError(f"{source} is empty: it holds no example. Check that it is the data you meant.")


def record_table(records: Iterator[tuple[int, dict[str, Any]]], source: str, unit: str = "line") -> Table:
    """A table of numbered objects, whose columns are the keys of those in the first block."""
    head = list(islice(records, _ROWS_AT_ONCE))
    if not head:
        raise empty(source)
    columns = list(dict.fromkeys(key for _, record in head for key in record))
    rows = starmap(Row, chain(head, records))
    return Table(source=source, columns=columns, read=lambda _: rows, unit=unit, benchmark=recognise(columns))


def dataset_table(dataset: Any, source: str) -> Table:
    """A table of a `Dataset` or an `IterableDataset`."""
    if dataset.features is None:  # a stream whose columns are known only from its rows
        return record_table(enumerate(dataset), source, "row")

    def read(columns: list[str]) -> Iterator[Row]:
        number = 0
        for block in dataset.with_format(None).select_columns(columns).iter(_ROWS_AT_ONCE):
            for values in zip(*block.values(), strict=True):
                yield Row(number, dict(zip(block, values, strict=True)))
                number += 1

    names = class_names(dataset.features)
    return Table(source=source, columns=list(dataset.column_names), read=read, unit="row", class_names=names)


def class_names(features: Mapping[str, Any]) -> dict[str, Sequence[str]]:
    """The names of each column that holds a `ClassLabel` or a list of them."""
    items = {column: getattr(feature, "feature", feature) for column, feature in features.items()}
    return {column: item.names for column, item in items.items() if hasattr(item, "names")}
