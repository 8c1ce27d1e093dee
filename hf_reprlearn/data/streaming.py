"""Training on data that does not fit in memory: a pool of blocks is held, and shuffled, at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset
from torch.utils.data import Dataset as TorchDataset

from hf_reprlearn.data.arrow import BLOCK_ROWS, count_blocks, read_block
from hf_reprlearn.data.samplers import EpochSampler, LengthBucketSampler

POOL_BLOCKS = 32


class BlockCache(TorchDataset[dict[str, Any]]):
    """The rows of a data set, of which only the blocks read last are in memory."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.blocks: dict[int, pa.RecordBatch] = {}

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        number, row = divmod(index, BLOCK_ROWS)
        if number not in self.blocks:
            if len(self.blocks) >= 2 * POOL_BLOCKS:
                del self.blocks[next(iter(self.blocks))]
            self.blocks[number] = read_block(self.dataset, number)
        return self.blocks[number].slice(row, 1).to_pylist()[0]


class PoolSampler(EpochSampler[int]):
    """Draws `POOL_BLOCKS` blocks from anywhere in the data, orders their rows as `LengthBucketSampler` does, and so on.

    Without a `length_column`, the rows of a pool come in random order.
    """

    def __init__(self, dataset: Dataset, length_column: str | None, batch_size: int, seed: int) -> None:
        self.dataset = dataset
        self.length_column = length_column
        self.batch_size = batch_size
        self.seed = seed

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        numbers = random.permutation(count_blocks(self.dataset)).tolist()
        pool = np.empty((0, 2), np.int64)  # each row's index and length
        for start in range(0, len(numbers), POOL_BLOCKS):
            pool = np.concatenate([pool, *map(self._block, numbers[start : start + POOL_BLOCKS])])
            order = list(LengthBucketSampler(pool[:, 1], self.batch_size, int(random.integers(2**32))))
            whole, pool = np.split(pool[order], [len(pool) - len(pool) % self.batch_size])  # the rest joins the next
            yield from whole[:, 0].tolist()
        yield from pool[:, 0].tolist()

    def _block(self, number: int) -> np.ndarray:
        block = read_block(self.dataset, number)
        lengths = np.zeros(len(block)) if self.length_column is None else block[self.length_column].to_numpy()
        return np.stack([number * BLOCK_ROWS + np.arange(len(block)), lengths.astype(np.int64)], axis=1)
