"""What every decoder takes and returns."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor


class Source(NamedTuple):
    """An encoded text.

    Args:
        states: `(batch, source_length, hidden)`.
        mask: `(batch, source_length)`.
        final_states: A recurrent encoder's, `(batch, layers, parts, hidden)`. An LSTM's parts are h and c.
    """

    states: Tensor
    mask: Tensor
    final_states: Tensor | None = None

    def copies(self) -> int:
        """How many times in a row every text comes, as it does for the beams of a search."""
        differs = self.states.diff(dim=0).flatten(1).any(1) | self.mask.diff(dim=0).any(1)
        return math.gcd(len(self.mask), *(differs.nonzero()[:, 0] + 1).tolist())


@dataclass
class DecoderCache:
    """What a decoder needs to go on after `length` target tokens. Every tensor has the batch first.

    Args:
        of_target: What depends on those tokens: recurrent states, or each layer's keys and values.
        of_source: What attention has computed from the source. It may hold a text's `copies` once.
    """

    length: int = 0
    of_target: list[Tensor] = field(default_factory=list)
    of_source: list[Tensor] = field(default_factory=list)

    def reorder_cache(self, rows: Tensor) -> None:
        """Follow the beams. One only ever takes the place of another with the same source, so `of_source` stays."""
        self.of_target = [tensor.index_select(0, rows.to(tensor.device)) for tensor in self.of_target]

    def get_seq_length(self) -> int:
        return self.length


class Decoded(NamedTuple):
    """A decoder's result. The lists have an item for each layer, and may be empty unless they were asked for.

    Args:
        states: `(batch, length, width)`, from which the next tokens are predicted.
        cache: The state after the last token, unless none was kept.
        hidden_states: `(batch, length, hidden)`.
        attentions: Over the text itself, `(batch, heads, length, length)`.
        cross_attentions: Over the source, `(batch, heads, length, source_length)`.
    """

    states: Tensor
    cache: DecoderCache | None
    hidden_states: list[Tensor]
    attentions: list[Tensor]
    cross_attentions: list[Tensor]
