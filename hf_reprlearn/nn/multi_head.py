"""Multi-head scaled dot-product attention (Vaswani et al. 2017, section 3.2)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.ops.attention import (
    Reach,
    attention_kernel,
    attention_weights,
    feature_attention,
    feature_weights,
    window_attention,
)
from hf_reprlearn.ops.packing import Packing

_SPARSE = 2 / 3  # the share of real tokens below which a batch's padding costs more than a call for each row


class XavierLinear(nn.Linear):
    """A dense layer that starts with the weights of Glorot & Bengio 2010, times `gain`, and no bias."""

    def __init__(self, in_features: int, out_features: int, gain: float = 1.0) -> None:
        self.gain = gain
        super().__init__(in_features, out_features)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight, self.gain)
        nn.init.zeros_(self.bias)


class RandomDirections(nn.Module):
    """Gaussian vectors that are orthogonal within each block of `width` (Choromanski et al. 2021, section 2.4).

    The paper draws new ones now and then. These are drawn once and saved, so a model always gives the same result.
    """

    directions: Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("directions", torch.empty(count, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        count, width = self.directions.shape
        options: dict[str, Any] = {"device": self.directions.device, "dtype": torch.float32}
        units = torch.cat([nn.init.orthogonal_(torch.empty(width, width, **options)) for _ in range(0, count, width)])
        self.directions.copy_(units[:count] * torch.randn(count, width, **options).norm(dim=1, keepdim=True))


class MultiHeadAttention(nn.Module):
    """Concat(head_1, ..., head_h) W_O, where head_i = Attention(Q W_i^Q, K W_i^K, V W_i^V).

    Keys and values are projected in a step of their own, so that a decoder can keep them. Tokens come packed. With
    `num_features`, the softmax is estimated from so many random features, and there is no dropout.

    Attributes:
        fused: Whether torch's fused kernel is used where no weights are asked for.
    """

    fused = True

    def __init__(self, hidden_size: int, num_heads: int, dropout: float = 0.0, num_features: int | None = None) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.dropout = dropout
        self.query, self.key, self.value = (XavierLinear(hidden_size, hidden_size, gain=0.5**0.5) for _ in range(3))
        self.output = XavierLinear(hidden_size, hidden_size)
        self.random = RandomDirections(num_features, hidden_size // num_heads) if num_features else None

    def keys_and_values(self, tokens: Tensor, packing: Packing) -> list[Tensor]:
        """Map `(tokens, hidden)` to two of `(batch, heads, length, hidden / heads)`."""
        return [self._heads(self.key(tokens), packing), self._heads(self.value(tokens), packing)]

    def forward(
        self,
        tokens: Tensor,
        packing: Packing,
        keys: Tensor,
        values: Tensor,
        allowed: Tensor | Reach | None = None,
        need_weights: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return `(tokens, hidden)`, and if they are needed the weights, which torch's fused kernel does not give.

        `allowed` is a `Reach`, or broadcasts to `(batch, heads, queries, keys)`, the shape of the weights. If there are
        fewer rows of keys than of queries, each serves as many neighbouring rows, which count as one of more queries.
        """
        rows, length = packing.shape
        packing = packing.regrouped(keys.size(0))
        heads, weights = self._attend(self._heads(self.query(tokens), packing), keys, values, allowed, need_weights)
        if weights is not None and rows != len(keys):
            weights = weights.unflatten(2, (rows // len(keys), length)).transpose(1, 2).flatten(0, 1)
        return self.output(packing.pack(heads.transpose(1, 2).flatten(2))), weights

    def prefers_rows(self, tokens: Tensor, packing: Packing, allowed: Tensor | Reach) -> bool:
        """Whether `row_by_row` gives the same self-attention faster: in inference on a CPU, with much padding."""
        is_full = isinstance(allowed, Reach) and not allowed.causal and allowed.window is None and self.random is None
        is_padded = packing.mask is not None and len(tokens) < _SPARSE * math.prod(packing.shape)
        return is_full and is_padded and self.fused and not self.training and tokens.is_cpu

    def row_by_row(self, tokens: Tensor, packing: Packing) -> Tensor:
        """Full self-attention within each row, for which no padding is ever made."""
        projected = (dense(tokens).unflatten(1, (self.num_heads, -1)) for dense in (self.query, self.key, self.value))
        rows = zip(*(each.transpose(0, 1)[None].split(packing.lengths, dim=2) for each in projected), strict=True)
        heads = [functional.scaled_dot_product_attention(*row)[0].transpose(0, 1) for row in rows]
        return self.output(torch.cat(heads).flatten(1))

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor | Reach | None, need_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        dropout = self.dropout * self.training
        if self.random is not None:
            if isinstance(allowed, Tensor):
                raise TypeError("Random features cannot follow a matrix of what is allowed. Pass a `Reach`.")
            directions, reach = self.random.directions, allowed or Reach()
            weights = feature_weights(queries, keys, directions, reach) if need_weights else None
            return feature_attention(queries, keys, values, directions, reach), weights
        if isinstance(allowed, Reach):
            if allowed.window is not None and not need_weights:
                return window_attention(queries, keys, values, allowed, dropout, self.fused), None
            allowed = allowed.matrix(queries, keys)
        if not need_weights:
            return attention_kernel(self.fused)(queries, keys, values, allowed, dropout), None
        weights = attention_weights(queries, keys, allowed)
        return functional.dropout(weights, dropout) @ values, weights

    def _heads(self, tokens: Tensor, packing: Packing) -> Tensor:
        return packing.unpack(tokens).unflatten(2, (self.num_heads, -1)).transpose(1, 2)
