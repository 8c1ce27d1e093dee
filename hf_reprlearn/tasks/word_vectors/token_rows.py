"""Training data for word vectors, as fixed records in a temporary file that is read a row at a time."""

import os
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from hf_reprlearn.data.arrow import storing
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.storage.scratch import remove_own_file, scratch_folder


class RecordFile:
    """An array on the disk. It is never mapped, so none of it stays in memory, and it goes when this object does."""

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


class TokenRows(torch.utils.data.Dataset[dict[str, NDArray[Any]]]):
    """Rows of `length` records, whose fields are a model's inputs. Only the last row is shorter."""

    def __init__(self, records: RecordFile, length: int) -> None:
        self.records = records
        self.length = length

    def __len__(self) -> int:
        return -(-len(self.records) // self.length)

    def __getitem__(self, index: int) -> dict[str, NDArray[Any]]:
        return self.__getitems__([range(len(self))[index]])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, NDArray[Any]]]:
        rows = self.records.read([index * self.length for index in indices], self.length)
        return [{name: row[name] for name in self.records.dtype.names or ()} for row in rows]


class VectorsCollator:
    """Pads rows of `input_ids`. GloVe's also have `context_ids` and `labels`; the others' labels are their own ids."""

    def __init__(self, pad_token_id: int = 0) -> None:
        self.pad_token_id = pad_token_id

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        lengths = np.array([len(row["input_ids"]) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]

        def padded(name: str, filler: int, dtype: DTypeLike) -> Tensor:
            values = np.full(mask.shape, filler, dtype)
            values[mask] = np.concatenate([row[name] for row in rows])
            return torch.from_numpy(values)

        batch = {
            "input_ids": padded("input_ids", self.pad_token_id, np.int64),
            "attention_mask": torch.from_numpy(mask),
        }
        if "context_ids" not in rows[0]:
            return batch | {"labels": padded("input_ids", IGNORE_INDEX, np.int64)}
        contexts = padded("context_ids", self.pad_token_id, np.int64)
        return batch | {"context_ids": contexts, "labels": padded("labels", IGNORE_INDEX, np.float32)}
