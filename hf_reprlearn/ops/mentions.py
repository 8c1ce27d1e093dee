"""Choosing the spans that may be mentions, and the loss of their antecedents (Lee et al. 2017, sections 5 and 6)."""

import math
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from hf_reprlearn.ops.span_choice import uncrossed


def windows(values: Tensor, width: int) -> Tensor:
    """Map `(batch, words, ...)` to `(batch, words, width, ...)`: each word and those after it, or zeros."""
    padded = functional.pad(values, [0, 0] * (values.ndim - 2) + [0, width - 1])
    return padded.unfold(1, width, 1).movedim(-1, 2)


def prune(scores: Tensor, is_span: Tensor, counts: list[int]) -> Tensor:
    """Keep so many of each row's best spans, but none that crosses a better one. Nested spans do not cross.

    `scores` and `is_span` are `(batch, words, widths)`. Return `(spans, 3)`: the row, the first word and the last, in
    that order.
    """
    ranks = scores.masked_fill(~is_span, -math.inf).flatten(1).argsort(dim=1, descending=True, stable=True)
    kept, (_, words, widths) = [], scores.shape
    for row, (ranked, size, count) in enumerate(zip(ranks, is_span.sum((1, 2)).tolist(), counts, strict=True)):
        places = ranked[:size].tolist()
        spans = ((place // widths, place // widths + place % widths) for place in places)
        chosen = sorted(places[rank] for rank in islice(uncrossed(spans, words), count))
        kept += [(row, place // widths, place // widths + place % widths) for place in chosen]
    return torch.tensor(kept, dtype=torch.long, device=scores.device).view(-1, 3)


def marginal_losses(scores: Tensor, is_right: Tensor) -> Tensor:
    """-log of the summed probability of each mention's right antecedents, or else of having none.

    `scores` are `(mentions, 1 + antecedents)`, where the first is for none. `is_right` is `(mentions, antecedents)`.
    """
    is_right = torch.cat([~is_right.any(1, keepdim=True), is_right], dim=1)
    return scores.logsumexp(1) - scores.masked_fill(~is_right, -math.inf).logsumexp(1)
