"""Truncated back-propagation through time: a recurrent model reads each block from the state of the block before."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hf_reprlearn.nn.decoding import DecoderCache


class CarriedState(dict[int, Tensor]):
    """The state in which each block is to begin, by the block's place in the corpus. No gradient passes through it."""

    def before(self, places: Sequence[int]) -> DecoderCache:
        """Take out the states of these blocks. One whose predecessor was not just read begins from zeros."""
        states = [self.pop(place, None) for place in places]
        if (known := next((state for state in states if state is not None), None)) is None:
            return DecoderCache()
        return DecoderCache(0, [torch.stack([torch.zeros_like(known) if each is None else each for each in states])])

    def after(self, places: Sequence[int], cache: DecoderCache) -> None:
        self.update(zip((place + 1 for place in places), cache.of_target[0].detach(), strict=True))
