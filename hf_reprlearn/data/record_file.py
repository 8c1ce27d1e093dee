"""An array of fixed-size records in a scratch file."""

import os
import uuid
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hf_reprlearn.data.arrow import storing
from hf_reprlearn.storage.scratch import remove_own_file, scratch_folder


class RecordFile:
    """An array on the disk. It is read in pieces and never memory-mapped. The file is deleted with this object."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.path = scratch_folder() / uuid.uuid4().hex
        self.size = 0
        weakref.finalize(self, remove_own_file, self.path, os.getpid())

    def __len__(self) -> int:
        return self.size

    def append(self, records: NDArray[Any]) -> None:
        with storing(), self.path.open("ab") as file:
            file.write(np.ascontiguousarray(records, self.dtype).view(np.uint8).data)
        self.size += len(records)

    def read(self, starts: Sequence[int], count: int) -> list[NDArray[Any]]:
        """Return `count` records from each start, or as many as there are."""
        if not self.size:
            return [np.empty(0, self.dtype) for _ in starts]
        with self.path.open("rb", buffering=0) as file:
            runs = []
            for start in starts:
                file.seek(start * self.dtype.itemsize)
                runs.append(np.frombuffer(file.read(count * self.dtype.itemsize), self.dtype))
            return runs

    def blocks(self, count: int, overlap: int = 0) -> Iterator[NDArray[Any]]:
        """Stream runs of `count` records, each followed by the first `overlap` of the next."""
        for start in range(0, self.size, count):
            yield self.read([start], count + overlap)[0]
