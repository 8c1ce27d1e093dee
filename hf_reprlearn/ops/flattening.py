"""Rows that hold several texts one after another, as `DataCollatorWithFlattening` makes them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Texts(NamedTuple):
    """Converts between a flattened batch, `(batch, length, ...)`, and a padded row for each text.

    Args:
        starts: `(batch, length)`, true at each text's first token.
        mask: `(texts, longest)`, true on real tokens, which come first.
        sources: `(texts, longest)`: where each of them is in the flattened batch, counted through all its rows.
        slots: `(batch, length)`: likewise where each token is in the padded rows. Padding points past their end.
    """

    starts: Tensor
    mask: Tensor
    sources: Tensor
    slots: Tensor

    def split(self, values: Tensor, fill: float = 0) -> Tensor:
        """Map `(batch, length, ...)` to `(texts, longest, ...)`, with `fill` for padding."""
        rows = values.flatten(0, 1)[self.sources.to(values.device)]
        return rows.masked_fill(~self.mask.to(values.device).view(*self.mask.shape, *[1] * (rows.ndim - 2)), fill)

    def join(self, values: Tensor) -> Tensor:
        """Undo `split`. Any padding of the flattened batch gets zeros."""
        rows = values.flatten(0, 1)
        return torch.cat([rows, rows.new_zeros(1, *rows.shape[1:])])[self.slots.to(values.device)]

    def join_weights(self, weights: Tensor) -> Tensor:
        """Map attention's `(texts, heads, longest, longest)` to `(batch, heads, length, length)`."""
        slots, longest = self.slots.to(weights.device), self.mask.size(1)
        rows = self.join(weights.transpose(1, 2)).transpose(1, 2)  # (batch, heads, length, longest)
        texts, places = slots // longest, (slots % longest)[:, None, None].expand(*rows.shape[:3], -1)
        return rows.gather(3, places) * (texts[:, None, :, None] == texts[:, None, None])


def previous_real(values: Tensor, mask: Tensor) -> Tensor:
    """Return for each of `(batch, length)` values that of the real token before it. A row's first has any value."""
    latest = (torch.arange(mask.size(1), device=mask.device) * mask).cummax(1).values
    return values.gather(1, functional.pad(latest[:, :-1], (1, 0)))


def texts_from_starts(starts: Tensor, mask: Tensor) -> Texts | None:
    """Find the texts that begin at `starts` and at each row's first real token. None means that no row has two."""
    counted = mask.cumsum(1)
    starts = mask & (starts | (counted == 1))
    places = counted - (counted * starts).cummax(1).values
    in_rows = starts.sum(1)
    most, count, longest = torch.stack([in_rows.max(), in_rows.sum(), places.max() + 1]).tolist()
    if most < 2:
        return None
    numbers = starts.flatten().cumsum(0).view_as(starts) - 1
    slots = (numbers * longest + places).masked_fill(~mask, count * longest)
    tokens = torch.arange(mask.numel(), device=mask.device)
    sources = slots.new_full((count * longest + 1,), -1).scatter(0, slots.flatten(), tokens)[:-1].view(count, longest)
    return Texts(starts, sources >= 0, sources.clamp(min=0), slots)
