"""Writing a stream of rows to a memory-mapped `Dataset`, and reading it back a block at a time.

`Dataset.from_generator` keys a lasting cache on the generator's arguments, so it misses edits to a file, and wraps the
reader's errors. Here the source is always read, and the Arrow files live in a folder that goes when the process ends,
along with whatever `Dataset.map` has cached beside them.
"""

import hashlib
import mmap
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features, IterableDataset
from datasets.table import MemoryMappedTable
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError, explaining_missing_package
from hf_reprlearn.formats.table import Row, Table, record_table
from hf_reprlearn.storage.claims import FULL_DISK
from hf_reprlearn.storage.scratch import scratch_folder

BLOCK_ROWS = 1000

# The file of each data set that was written here, and where each of its blocks starts.
_stored: WeakKeyDictionary[Dataset, tuple[Path, list[int]]] = WeakKeyDictionary()


def write_dataset(rows: Iterable[dict[str, Any]], features: Features) -> Dataset:
    """Store rows on disk. Files are named for their content, so loading the same data again takes no more room."""
    rows, schema, offsets = iter(rows), features.arrow_schema, []
    with storing():
        draft = scratch_folder() / uuid.uuid4().hex
    try:
        with storing(), draft.open("wb") as file:
            file.write(schema.serialize())
            while block := list(islice(rows, BLOCK_ROWS)):
                offsets.append(file.tell())
                file.write(pa.RecordBatch.from_pylist(block, schema).serialize())
        with draft.open("rb") as written:
            stored = draft.with_name(f"{hashlib.file_digest(written, 'sha256').hexdigest()}.arrow")
        if not stored.exists():
            draft.replace(stored)
    except UnicodeEncodeError as error:  # JSON can hold half of a UTF-16 pair
        raise UserError(f"The data has {error.object!r:.60}, which is not valid Unicode. Correct it.") from error
    finally:
        draft.unlink(missing_ok=True)
    dataset = Dataset(MemoryMappedTable(_mapped(stored), str(stored)), fingerprint=stored.stem[:16])
    _stored[dataset] = stored, offsets
    return dataset


def _mapped(path: Path) -> pa.Table:
    """Memory-map an Arrow file. Unlike `Dataset.from_file`, release the pages that scanning its blocks loads."""
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    reader, blocks = pa.ipc.open_stream(pa.py_buffer(mapping)), []
    for block in reader:
        blocks.append(block)
        if sys.platform != "win32":
            mapping.madvise(mmap.MADV_DONTNEED)
    return pa.Table.from_batches(blocks, reader.schema)


@contextmanager
def storing() -> Iterator[None]:
    """Turn a full temporary folder into a `UserError` that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        raise UserError(
            f"The data could not be stored in {tempfile.gettempdir()} ({error.strerror}). Set TMPDIR to a folder with "
            "room for it."
        ) from error


def count_blocks(dataset: Dataset) -> int:
    return -(-len(dataset) // BLOCK_ROWS)


def read_block(dataset: Dataset, number: int) -> pa.RecordBatch | pa.Table:
    """Return one block of `BLOCK_ROWS` rows. It is read from the file, since mapped pages would stay in memory."""
    if dataset not in _stored:
        return dataset.with_format("arrow")[number * BLOCK_ROWS : (number + 1) * BLOCK_ROWS]
    path, offsets = _stored[dataset]
    with pa.OSFile(str(path)) as file:
        file.seek(offsets[number])
        return pa.ipc.read_record_batch(pa.ipc.read_message(file), dataset.data.schema)


def iter_blocks(dataset: Dataset, columns: Sequence[str] | None = None) -> Iterator[dict[str, list[Any]]]:
    """Stream the values of these columns, or of all, a block at a time."""
    for number in range(count_blocks(dataset)):
        yield read_block(dataset, number).select(columns or dataset.column_names).to_pydict()


def row_blocks(dataset: Dataset) -> Iterator[list[dict[str, Any]]]:
    """Stream the rows, as a list for each block."""
    return (read_block(dataset, number).to_pylist() for number in range(count_blocks(dataset)))


def iter_rows(dataset: Dataset) -> Iterator[dict[str, Any]]:
    return chain.from_iterable(row_blocks(dataset))


def iter_column(dataset: Dataset, column: str) -> Iterator[Any]:
    for block in iter_blocks(dataset, [column]):
        yield from block[column]


def select_rows(dataset: Dataset, kept: NDArray[np.bool_]) -> Dataset:
    """Store the rows at which `kept` is true as a data set of their own."""
    return write_dataset(compress(iter_rows(dataset), kept), dataset.features)


def rows_where(examples: Any, kept: NDArray[np.bool_]) -> Any:
    """Do as `select_rows` does, for a `Dataset` or for anything else that has `select`."""
    return select_rows(examples, kept) if isinstance(examples, Dataset) else examples.select(np.flatnonzero(kept))


def sorted_by(dataset: Dataset, column: str) -> Dataset:
    """Sort stably by a column. `Dataset.sort` would write a file of indices, and makes pyarrow warn."""
    return dataset.select(np.argsort(list(iter_column(dataset, column)), kind="stable"), keep_in_memory=True)


def dataset_table(dataset: Dataset | IterableDataset, source: str) -> Table:
    """Wrap a data set as a `Table`, so that a task reads it as it reads a file. `source` is what messages call it."""
    if dataset.features is None:  # a stream whose columns are known only from its rows
        return record_table(enumerate(_decoded(dataset, source)), source, "row")

    def read(columns: list[str]) -> Iterator[Row]:
        blocks = dataset.with_format(None).select_columns(list(dict.fromkeys(columns))).iter(BLOCK_ROWS)
        blocks = _decoded(blocks, source)
        rows = (dict(zip(block, row, strict=True)) for block in blocks for row in zip(*block.values(), strict=True))
        return (Row(number, cells) for number, cells in enumerate(rows))

    items = {column: getattr(feature, "feature", feature) for column, feature in dataset.features.items()}
    names = {column: item.names for column, item in items.items() if hasattr(item, "names")}
    return Table(source=source, columns=list(dataset.column_names), read=read, unit="row", class_names=names)


def _decoded(items: Iterable[Any], source: str) -> Iterator[Any]:
    """Iterate over a data set, which decodes images and the like with packages that it does not install."""
    with explaining_missing_package(f"Reading {source}"):
        yield from items
