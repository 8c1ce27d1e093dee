"""Batches that are sized by tokens, and not by examples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_reprlearn.data.arrow import BLOCK_ROWS
from hf_reprlearn.data.samplers import EpochSampler
from hf_reprlearn.data.streaming import POOL_BLOCKS


class TokenBatchSampler(EpochSampler[list[int]]):
    """A `batch_sampler` whose batches hold at most a given number of tokens.

    Examples are sorted by length, and equal lengths at random. So the batches change with the epoch, but their number
    does not, which a schedule needs. The order depends only on the seed and on the epoch that `set_epoch` sets.

    Args:
        lengths: The tokens in each example, `(examples,)`.
        max_tokens: The most tokens in a batch, padding included. A longer example gets a batch of its own.
        seed: The seed of the order.
        in_pools: Draw from a few blocks of neighbouring rows at a time, so that only those need be in memory.
    """

    def __init__(self, lengths: ArrayLike, max_tokens: int, seed: int = 0, in_pools: bool = False) -> None:
        self.lengths = np.asarray(lengths)
        self.max_tokens = max_tokens
        self.seed = seed
        blocks = np.random.default_rng(seed).permutation(-(-len(self.lengths) // BLOCK_ROWS))
        self.pools = np.array_split(blocks, max(-(-len(blocks) // POOL_BLOCKS), 1) if in_pools else 1)
        self.ends = [self._ends(np.sort(self.lengths[self._rows(pool)])) for pool in self.pools]

    def __len__(self) -> int:
        return sum(len(ends) - 1 for ends in self.ends)

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self.seed, self.epoch])
        for number in random.permutation(len(self.pools)):
            rows, ends = random.permutation(self._rows(self.pools[number])), self.ends[number]
            rows = rows[np.argsort(self.lengths[rows], kind="stable")[::-1]]
            for batch in random.permutation(len(ends) - 1):
                yield rows[ends[batch] : ends[batch + 1]].tolist()

    def _rows(self, blocks: NDArray[np.int64]) -> NDArray[np.int64]:
        rows = (blocks[:, None] * BLOCK_ROWS + np.arange(BLOCK_ROWS)).ravel()
        return rows[rows < len(self.lengths)]

    def _ends(self, rising: NDArray[np.int64]) -> list[int]:
        """Return where batches start and end, counted from the longest example."""
        ends = [0]
        while ends[-1] < len(rising):
            ends.append(min(ends[-1] + max(self.max_tokens // max(int(rising[-1 - ends[-1]]), 1), 1), len(rising)))
        return ends
