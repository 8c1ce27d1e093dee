"""Writing a stream of rows to a memory-mapped `Dataset`.

`Dataset.from_generator` keys a lasting cache on the generator's arguments, so it misses edits to a file, and wraps the
reader's errors. Here the source is always read, and the Arrow files live in a folder that goes when the process ends,
along with whatever `Dataset.map` has cached beside them.
"""

import hashlib
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Dataset, Features

_BATCH_ROWS = 1000


@cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="reprlearn-data-", ignore_cleanup_errors=True)


def write_dataset(rows: Iterable[dict[str, Any]], features: Features) -> Dataset:
    """Store rows on disk. Files are named for their content, so loading the same data again takes no more room."""
    rows, schema = iter(rows), features.arrow_schema
    draft = Path(_scratch_folder().name) / uuid.uuid4().hex
    try:
        with draft.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            while batch := list(islice(rows, _BATCH_ROWS)):
                writer.write_table(pa.Table.from_pylist(batch, schema))
        with draft.open("rb") as written:
            stored = draft.with_name(f"{hashlib.file_digest(written, 'sha256').hexdigest()}.arrow")
        if not stored.exists():
            draft.replace(stored)
    finally:
        draft.unlink(missing_ok=True)
    return Dataset.from_file(str(stored))


def iter_column(dataset: Dataset, column: str) -> Iterator[Any]:
    """Stream one column's values, a batch in memory at a time."""
    for batch in dataset.select_columns(column).iter(_BATCH_ROWS):
        yield from batch[column]
