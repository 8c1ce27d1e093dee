"""Leaving the padding of a batch out of the layers that treat each token alone."""

from functools import cached_property

import torch
from torch import Tensor

from hf_reprlearn.ops.tracing import is_exporting


def packing_pays(tokens: Tensor) -> bool:
    """Whether to leave the padding out. Counting the real tokens stalls an accelerator, and splits a compiled graph."""
    return tokens.is_cpu and not torch.compiler.is_compiling()


class Packing:
    """Converts between `(batch, length, ...)` and the real tokens alone, `(tokens, ...)`, in the order of the rows.

    `mask` is `(batch, length)`. It stays None if there is no padding, and both ways are then only views. An
    exported graph keeps its padding, which then holds any values.
    """

    def __init__(self, batch_size: int, length: int, mask: Tensor | None = None) -> None:
        self.shape = (batch_size, length)
        places = None if mask is None or is_exporting() else mask.flatten().nonzero()[:, 0]
        self.places = None if places is None or len(places) == batch_size * length else places
        self.mask = None if self.places is None else mask

    @cached_property
    def lengths(self) -> list[int]:
        """The real tokens of each row."""
        return [self.shape[1]] * self.shape[0] if self.mask is None else self.mask.sum(1).tolist()

    def regrouped(self, batch_size: int) -> "Packing":
        """The same tokens in fewer rows, each of which joins some neighbours."""
        if batch_size == self.shape[0]:
            return self
        length = self.shape[0] // batch_size * self.shape[1]
        return Packing(batch_size, length, None if self.mask is None else self.mask.reshape(batch_size, length))

    def pack(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 1)
        return rows if self.places is None else rows.index_select(0, self.places.to(rows.device))

    def unpack(self, tokens: Tensor) -> Tensor:
        """Padding gets zeros."""
        if self.places is not None:
            rows = tokens.new_zeros(self.shape[0] * self.shape[1], *tokens.shape[1:])
            tokens = rows.index_copy_(0, self.places.to(rows.device), tokens)
        return tokens.unflatten(0, self.shape)
