"""Training data for word vectors, as fixed records in a temporary file that is read a row at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from hf_reprlearn.data.record_file import RecordFile
from hf_reprlearn.ops.chain import IGNORE_INDEX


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
    """Batches rows of token ids for a model of word vectors.

    Args:
        pad_token_id: The id of padding.
    """

    def __init__(self, pad_token_id: int = 0) -> None:
        self.pad_token_id = pad_token_id

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch, padded on the right.

        Args:
            rows: Each has `input_ids`. For GloVe it also has `context_ids`, and the pairs' counts as `labels`.

        Returns:
            `input_ids`, `attention_mask`, any `context_ids`, and `labels`, each `(batch, length)`. Without
                `context_ids`, the labels are the ids themselves.
        """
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
