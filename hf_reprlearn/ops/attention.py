"""Which tokens see which, and two kinds of self-attention whose cost is linear in the length of a text.

Queries, keys and values are `(batch, heads, length, width)`. The plain reference of each kind is a matrix of weights.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hf_reprlearn.ops.masking import invert, left_align, masked_softmax, reorder
from hf_reprlearn.ops.tracing import is_exporting

_SMALLEST_BLOCK = 32


class Reach(NamedTuple):
    """What a token sees of its own text. Distances count real tokens only.

    Args:
        mask: `(batch, keys)`, or None if there is no padding.
        causal: Whether it sees no later token.
        window: How far it sees on each side, or None for no limit.
        num_global: So many opening tokens see, and are seen by, tokens at any distance.
    """

    mask: Tensor | None = None
    causal: bool = False
    window: int | None = None
    num_global: int = 0

    def matrix(self, queries: Tensor, keys: Tensor) -> Tensor | None:
        """Return what broadcasts to `(batch, heads, queries, keys)`. The queries are the last of the keys' tokens."""
        allowed = None if self.mask is None else self.mask[:, None, None]
        if self.window is None and not (self.causal and queries.size(2) > 1):
            return allowed
        steps = torch.arange(keys.size(2), device=keys.device)[None, None, None]
        places = steps if allowed is None else allowed.cumsum(3) - 1
        asking = places.mT[:, :, keys.size(2) - queries.size(2) :]
        seen = places <= asking if self.causal else torch.ones_like(places, dtype=torch.bool)
        if self.window is not None:
            seen = seen & (((places - asking).abs() <= self.window) | (places.minimum(asking) < self.num_global))
        return seen if allowed is None else seen & allowed


def attention_weights(queries: Tensor, keys: Tensor, allowed: Tensor | None) -> Tensor:
    """softmax(Q Kᵀ / √d) (Vaswani et al. 2017, eq. 1), where d is one head's width. Seeing nothing gives zeros."""
    scores = queries @ keys.transpose(-1, -2) / math.sqrt(keys.size(-1))  # (batch, heads, queries, keys)
    return scores.softmax(-1) if allowed is None else masked_softmax(scores, allowed)


def plain_attention(queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor | None, dropout: float) -> Tensor:
    """What torch's fused `scaled_dot_product_attention` computes, in operations that can be differentiated twice."""
    return functional.dropout(attention_weights(queries, keys, allowed), dropout) @ values


def attention_kernel(fused: bool) -> Callable[..., Tensor]:
    return functional.scaled_dot_product_attention if fused else plain_attention


def window_attention(
    queries: Tensor, keys: Tensor, values: Tensor, reach: Reach, dropout: float = 0.0, fused: bool = True
) -> Tensor:
    """A sliding window and global tokens (Beltagy et al. 2020, section 3.1).

    Each block of queries meets only its own block of keys, the neighbouring ones, and the global keys. The paper gives
    global attention projections of its own. Here there is one set, so any trained model can take a window.
    """
    window, (batch_size, _, length, _), device = reach.window or 0, keys.shape, keys.device
    size, attend = max(window, _SMALLEST_BLOCK), attention_kernel(fused)
    if is_exporting() or queries.size(2) < length or length <= 3 * size:
        return attend(queries, keys, values, reach.matrix(queries, keys), dropout)
    mask = torch.ones(batch_size, length, dtype=torch.bool, device=device) if reach.mask is None else reach.mask
    num_global = min(reach.num_global, length)
    order, counts = left_align(mask), mask.sum(1)[:, None, None, None]
    queries, keys, values = (reorder(each.transpose(1, 2), order) for each in (queries, keys, values))
    blocks, span = -(-length // size), size * (2 if reach.causal else 3)

    def in_blocks(tokens: Tensor, before: int, width: int) -> Tensor:
        """`(batch, length, heads, width)` -> `(batch * blocks, heads, tokens in a block, width)`."""
        padded = functional.pad(tokens, (0, 0, 0, 0, before, (blocks - 1) * size + width - before - length))
        return padded.unfold(1, width, size).mT.flatten(0, 1)

    def in_sight(tokens: Tensor) -> Tensor:
        opening = tokens[:, :num_global].transpose(1, 2).repeat_interleave(blocks, dim=0)
        return torch.cat([opening, in_blocks(tokens, size, span)], dim=2)

    asking = torch.arange(blocks * size, device=device).view(blocks, size, 1)
    near = asking[:, :1] - size + torch.arange(span, device=device)  # (blocks, 1, span)
    opening = torch.arange(num_global, device=device).expand(blocks, 1, -1)
    is_near = ((near - asking).abs() <= window) & (near >= num_global)
    places = torch.cat([opening, near], dim=2)
    allowed = functional.pad(is_near, (num_global, 0), value=True) & (places <= asking if reach.causal else True)
    allowed = (allowed & (places < counts)).flatten(0, 1)[:, None]  # (batch * blocks, 1, size, num_global + span)
    heads = attend(in_blocks(queries, 0, size), in_sight(keys), in_sight(values), allowed, dropout)
    heads = heads.transpose(1, 2).flatten(0, 1).unflatten(0, (batch_size, -1))[:, :length]
    if num_global and not reach.causal:
        queries, keys, values = (each.transpose(1, 2) for each in (queries[:, :num_global], keys, values))
        is_real = torch.arange(length, device=device) < counts
        of_global = attend(queries, keys, values, is_real, dropout)
        heads = torch.cat([of_global.transpose(1, 2), heads[:, num_global:]], dim=1)
    return reorder(heads, invert(order)).transpose(1, 2)


def _positive_features(queries: Tensor, keys: Tensor, directions: Tensor, mask: Tensor | None) -> list[Tensor]:
    """φ(x) = exp(ω·x - |x|²/2) for each direction ω, of x / d^(1/4) (Choromanski et al. 2021, lemma 1).

    What is the same for all of a query's keys cancels in its weights, so the largest exponent is taken out.
    """
    queries, keys = (each.float() * keys.size(3) ** -0.25 for each in (queries, keys))
    of_queries = queries @ directions.float().T
    of_keys = keys @ directions.float().T - keys.square().sum(3, keepdim=True) / 2
    if mask is not None:
        of_keys = of_keys.masked_fill(~mask[:, None, :, None], torch.finfo(of_keys.dtype).min)
    return [
        (of_queries - of_queries.detach().amax(3, keepdim=True)).exp(),
        (of_keys - of_keys.detach().amax((2, 3), keepdim=True)).exp(),
    ]


def _normalised(sums: Tensor, totals: Tensor) -> Tensor:
    return sums / totals.clamp(min=1e-18)  # whose square, in the gradient, is still a float


def feature_weights(queries: Tensor, keys: Tensor, directions: Tensor, reach: Reach) -> Tensor:
    """The weights of `feature_attention`: φ(q)·φ(k) for each key, divided by their sum."""
    with torch.autocast(keys.device.type, enabled=False):
        of_queries, of_keys = _positive_features(queries, keys, directions, reach.mask)
        scores, allowed = of_queries @ of_keys.mT, reach.matrix(queries, keys)
        scores = scores if allowed is None else scores * allowed
        return _normalised(scores, scores.sum(3, keepdim=True)).to(keys.dtype)


def feature_attention(queries: Tensor, keys: Tensor, values: Tensor, directions: Tensor, reach: Reach) -> Tensor:
    """Performer's estimate of softmax attention, φ(Q) (φ(K)ᵀ V), with `(features, width)` random directions (eq. 4).

    A causal query takes the running sum of the blocks before its own, and weighs the keys of its own block one by one.
    """
    length, size = keys.size(2), 2 * _SMALLEST_BLOCK
    if reach.causal and (is_exporting() or queries.size(2) < length):
        return feature_weights(queries, keys, directions, reach) @ values
    with torch.autocast(keys.device.type, enabled=False):
        features = _positive_features(queries, keys, directions, reach.mask)
        features.append(functional.pad(values.float(), (0, 1), value=1))  # the last column sums the weights
        if reach.causal:
            features = [functional.pad(each, (0, 0, 0, -length % size)).unflatten(2, (-1, size)) for each in features]
        of_queries, of_keys, counted = features
        summaries = of_keys.mT @ counted  # (batch, heads, [blocks,] features, width + 1)
        if reach.causal:
            earlier = functional.pad(summaries[:, :, :-1].cumsum(2), (0, 0, 0, 0, 1, 0))
            sums = (of_queries @ earlier + (of_queries @ of_keys.mT).tril() @ counted).flatten(2, 3)[:, :, :length]
        else:
            sums = of_queries @ summaries
        return _normalised(sums[..., :-1], sums[..., -1:]).to(values.dtype)
