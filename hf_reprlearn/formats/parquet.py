"""Parquet files. pyarrow is imported only when one is opened."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, starmap
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.kinds import START_BYTES, refuse_markup, refuse_other_kinds
from hf_reprlearn.formats.table import Format, Hints, Row, Table

_BLOCK_ROWS = 1000


def _open(file: DataFile, hints: Hints) -> Table:
    def read(columns: list[str]) -> Iterator[Row]:
        with _opened(file) as parquet:
            blocks = parquet.iter_batches(_BLOCK_ROWS, columns=columns, use_threads=False)
            yield from starmap(Row, enumerate(chain.from_iterable(block.to_pylist() for block in blocks)))

    with _opened(file) as parquet:
        schema = parquet.schema_arrow
    return Table(source=file.name, columns=schema.names, read=read, unit="row", class_names=_class_names(schema))


@contextmanager
def _opened(file: DataFile) -> Iterator[Any]:
    import pyarrow.parquet

    with file.open_binary() as stream:
        if not (start := stream.read(START_BYTES)).startswith(b"PAR1"):
            refuse_other_kinds(file.name, "", start)
            refuse_markup(file.name, "", start.decode(errors="replace"))
        try:
            yield pyarrow.parquet.ParquetFile(stream)
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise UserError(
                f"{file.name} is not a complete Parquet file ({str(error).strip()}). Write or fetch it again."
            ) from error


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Read the names of `ClassLabel` columns, and of lists of them, from the metadata that `datasets` writes."""
    names = {}
    with suppress(LookupError, TypeError, ValueError, AttributeError):  # no such metadata
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            is_class = isinstance(item, dict) and item.get("_type") == "ClassLabel"
            if is_class and column in schema.names and "int" in str(schema.field(column).type):
                names[column] = item["names"]
    return names


FORMAT = Format("parquet", _open, suffixes=(".parquet", ".pq"))
