"""The order in which training examples are drawn."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import Sampler

Item = TypeVar("Item")


class EpochSampler(Sampler[Item]):
    """A sampler whose order depends on its seed and the epoch alone, so that a resumed run repeats it."""

    epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the next order. `Trainer` calls this."""
        self.epoch = epoch


class LengthBucketSampler(EpochSampler[int]):
    """A sampler that orders examples so that each batch has similar lengths, and so little padding.

    The batches come in random order, which depends only on the seed and on the epoch that `set_epoch` sets.

    Args:
        lengths: The length of each example, `(examples,)`.
        batch_size: The data loader's batch size.
        seed: The seed of the order.
        noise: Each length is changed by up to this fraction before sorting, so that the batches differ between epochs.
    """

    def __init__(self, lengths: ArrayLike, batch_size: int, seed: int = 0, noise: float = 0.1) -> None:
        self.lengths = np.asarray(lengths)
        self.batch_size = batch_size
        self.seed = seed
        self.noise = noise

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        indices = random.permutation(len(self))
        # The short last batch is drawn at random, so that `drop_last` does not always drop the same examples.
        whole, rest = np.split(indices, [len(self) - len(self) % self.batch_size])
        blurred = self.lengths[whole] * random.uniform(1 - self.noise, 1 + self.noise, len(whole))
        batches = whole[np.argsort(blurred, kind="stable")].reshape(-1, self.batch_size)
        yield from random.permutation(batches).ravel().tolist()
        yield from rest.tolist()
