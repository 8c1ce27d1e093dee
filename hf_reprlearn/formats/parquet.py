"""Opening a Parquet file as a `Table`."""

import os
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Features

from hf_reprlearn.data.arrow import BLOCK_ROWS
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name, open_binary
from hf_reprlearn.formats.table import Row, Table, class_names


def parquet_table(path: str | os.PathLike[str]) -> Table:
    source = display_name(path)

    def damaged(error: Exception) -> UserError:
        return UserError(f"{source} is not a complete Parquet file ({str(error).strip()}). Write or fetch it again.")

    def read(columns: list[str]) -> Iterator[Row]:
        with open_binary(path) as file:
            try:
                blocks = pq.ParquetFile(file).iter_batches(BLOCK_ROWS, columns=columns, use_threads=False)
                for number, cells in enumerate(chain.from_iterable(block.to_pylist() for block in blocks)):
                    yield Row(number, cells)
            except (pa.ArrowException, OSError) as error:
                raise damaged(error) from error

    with open_binary(path) as file:
        try:
            schema = pq.ParquetFile(file).schema_arrow
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from error
    names = class_names(Features.from_arrow_schema(schema)) if b"huggingface" in (schema.metadata or {}) else {}
    return Table(source=source, columns=schema.names, read=read, unit="row", class_names=names)
