"""Multi-head scaled dot-product attention (Vaswani et al. 2017, section 3.2)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.ops.packing import Packing


class XavierLinear(nn.Linear):
    """A dense layer that starts with the weights of Glorot & Bengio 2010, times `gain`, and no bias."""

    def __init__(self, in_features: int, out_features: int, gain: float = 1.0) -> None:
        self.gain = gain
        super().__init__(in_features, out_features)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight, self.gain)
        nn.init.zeros_(self.bias)


def attention_weights(queries: Tensor, keys: Tensor, allowed: Tensor | None) -> Tensor:
    """softmax(Q Kᵀ / √d), eq. 1, where d is the width of one head. A query that may see nothing gets zeros."""
    scores = queries @ keys.transpose(-1, -2) / math.sqrt(keys.size(-1))  # (batch, heads, queries, keys)
    if allowed is None:
        return scores.softmax(-1)
    return scores.masked_fill(~allowed, torch.finfo(scores.dtype).min).softmax(-1) * allowed


class MultiHeadAttention(nn.Module):
    """Concat(head_1, ..., head_h) W_O, where head_i = Attention(Q W_i^Q, K W_i^K, V W_i^V).

    Keys and values are projected in a step of their own, so that a decoder can keep them. Tokens come packed.
    """

    def __init__(self, hidden_size: int, num_heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.dropout = dropout
        self.query, self.key, self.value = (XavierLinear(hidden_size, hidden_size, gain=0.5**0.5) for _ in range(3))
        self.output = XavierLinear(hidden_size, hidden_size)

    def keys_and_values(self, tokens: Tensor, packing: Packing) -> list[Tensor]:
        """Map `(tokens, hidden)` to two of `(batch, heads, length, hidden / heads)`."""
        return [self._heads(self.key(tokens), packing), self._heads(self.value(tokens), packing)]

    def forward(
        self,
        tokens: Tensor,
        packing: Packing,
        keys: Tensor,
        values: Tensor,
        allowed: Tensor | None = None,
        need_weights: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return `(tokens, hidden)`, and if they are needed the weights, which torch's fused kernel does not give.

        `allowed` broadcasts to `(batch, heads, queries, keys)`, the shape of the weights. If there are fewer rows of
        keys than of queries, each serves as many neighbouring rows, which then count as one row of more queries.
        """
        rows, length = packing.shape
        packing = packing.regrouped(len(keys))
        queries, dropout, weights = self._heads(self.query(tokens), packing), self.dropout * self.training, None
        if need_weights:
            weights = attention_weights(queries, keys, allowed)
            heads = functional.dropout(weights, dropout) @ values
            weights = weights.unflatten(2, (rows // len(keys), length)).transpose(1, 2).flatten(0, 1)
        else:
            heads = functional.scaled_dot_product_attention(queries, keys, values, allowed, dropout)
        return self.output(packing.pack(heads.transpose(1, 2).flatten(2))), weights

    def _heads(self, tokens: Tensor, packing: Packing) -> Tensor:
        return packing.unpack(tokens).unflatten(2, (self.num_heads, -1)).transpose(1, 2)
