"""The encoder and the decoder of the Transformer (Vaswani et al. 2017, section 3.1)."""

import math
from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.decoding import Decoded, DecoderCache, Source
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.multi_head import MultiHeadAttention, XavierLinear
from hf_reprlearn.nn.positions import LearnedPositions, SinusoidalPositions
from hf_reprlearn.ops.attention import Reach
from hf_reprlearn.ops.packing import Packing
from hf_reprlearn.ops.tracing import is_exporting


class TransformerShape(NamedTuple):
    """What all layers share. The defaults are the paper's base model.

    Args:
        positions: The number of learned ones.
        scales_embeddings: Whether word vectors are multiplied by √hidden_size. BERT's and GPT's are not.
        normalizes_embeddings: Whether a layer norm follows their sum with the positions, as in BERT.
        window: How many tokens on each side self-attention sees, beside `num_global` opening ones (Longformer).
        num_features: The random features from which self-attention is estimated (Performer).
    """

    hidden_size: int = 512
    num_heads: int = 8
    intermediate_size: int = 2048
    activation: str = "relu"
    norm_first: bool = False
    dropout: float = 0.1
    attention_dropout: float = 0.0
    positions: int | None = None
    norm_eps: float = 1e-5
    scales_embeddings: bool = True
    normalizes_embeddings: bool = False
    window: int | None = None
    num_global: int = 0
    num_features: int | None = None


class Residual(nn.Module):
    """LayerNorm(x + Dropout(Sublayer(x))), or with `norm_first` x + Dropout(Sublayer(LayerNorm(x))).

    The first is the paper's. The second needs less warm-up (Xiong et al. 2020).
    """

    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.norm_first = shape.norm_first
        self.norm = nn.LayerNorm(shape.hidden_size, shape.norm_eps)
        self.dropout = FastDropout(shape.dropout)

    def enter(self, tokens: Tensor) -> Tensor:
        """Return the sublayer's input."""
        return self.norm(tokens) if self.norm_first else tokens

    def forward(self, tokens: Tensor, of_sublayer: Tensor) -> Tensor:
        tokens = tokens + self.dropout(of_sublayer)
        return tokens if self.norm_first else self.norm(tokens)


class Attended(NamedTuple):
    """The keys and values that a layer attends to, and which of them each query may see."""

    keys_and_values: list[Tensor]
    allowed: Tensor | Reach


class TransformerLayer(nn.Module):
    """Self-attention, then in a decoder attention to the source, and then a feed-forward network (eq. 2)."""

    def __init__(self, shape: TransformerShape, reads_source: bool = False) -> None:
        super().__init__()
        size = shape.hidden_size
        self.attention = MultiHeadAttention(size, shape.num_heads, shape.attention_dropout, shape.num_features)
        self.around_attention = Residual(shape)
        if reads_source:
            self.cross_attention = MultiHeadAttention(size, shape.num_heads, shape.attention_dropout)
            self.around_cross_attention = Residual(shape)
        self.feed_forward = nn.Sequential(
            XavierLinear(size, shape.intermediate_size),
            ACTIVATIONS[shape.activation](),
            XavierLinear(shape.intermediate_size, size),
        )
        self.around_feed_forward = Residual(shape)

    def forward(
        self, tokens: Tensor, packing: Packing, past: Attended, source: Attended | None, need_weights: bool
    ) -> tuple[Tensor, list[Tensor], Tensor | None, Tensor | None]:
        """Return the new `(tokens, hidden)`, the keys and values so far, and the weights of both attentions."""
        inputs, cross_weights = self.around_attention.enter(tokens), None
        if not need_weights and self.attention.prefers_rows(inputs, packing, past.allowed):
            update, seen, weights = self.attention.row_by_row(inputs, packing), [], None
        else:
            seen = self.attention.keys_and_values(inputs, packing)
            if past.keys_and_values:
                seen = [torch.cat(both, dim=2) for both in zip(past.keys_and_values, seen, strict=True)]
            update, weights = self.attention(inputs, packing, *seen, past.allowed, need_weights)
        tokens = self.around_attention(tokens, update)

        if source is not None:
            inputs = self.around_cross_attention.enter(tokens)
            update, cross_weights = self.cross_attention(
                inputs, packing, *source.keys_and_values, source.allowed, need_weights
            )
            tokens = self.around_cross_attention(tokens, update)

        update = self.feed_forward(self.around_feed_forward.enter(tokens))
        return self.around_feed_forward(tokens, update), seen, weights, cross_weights


class TransformerStack(nn.Module):
    """Positions and layers above word vectors: an encoder, a language model (`causal`), or a decoder (both flags).

    At most attention sees the padded batch. Every other step is spent on real tokens alone.
    """

    def __init__(
        self, shape: TransformerShape, num_layers: int, causal: bool = False, reads_source: bool = False
    ) -> None:
        super().__init__()
        size = self.output_size = shape.hidden_size
        self.causal = causal
        self.reach = Reach(None, causal, shape.window, shape.num_global)
        self.scale = math.sqrt(size) if shape.scales_embeddings else 1.0
        self.positions = LearnedPositions(shape.positions, size) if shape.positions else SinusoidalPositions(size)
        self.input_norm = nn.LayerNorm(size, shape.norm_eps) if shape.normalizes_embeddings else nn.Identity()
        self.dropout = FastDropout(shape.dropout)
        self.layers = nn.ModuleList(TransformerLayer(shape, reads_source) for _ in range(num_layers))
        self.norm = nn.LayerNorm(size, shape.norm_eps) if shape.norm_first else nn.Identity()

    def forward(
        self,
        embedded: Tensor,
        mask: Tensor | None = None,
        source: Source | None = None,
        cache: DecoderCache | None = None,
        need_weights: bool = False,
        need_hidden_states: bool = False,
    ) -> Decoded:
        """Read `(batch, length, hidden)` vectors. Padding comes out as zeros. `mask` also covers a `cache`'s tokens."""
        cache, (batch_size, length, _) = cache or DecoderCache(), embedded.shape
        reach = self.reach._replace(mask=mask if mask is not None and (is_exporting() or not mask.all()) else None)
        if reach.mask is None:
            packing = Packing(batch_size, length)
            places = torch.arange(cache.length, cache.length + length, device=embedded.device).expand(batch_size, -1)
        else:
            packing = Packing(batch_size, length, reach.mask[:, cache.length :])
            places = reach.mask.cumsum(1)[:, cache.length :] - 1
        positions = self.positions(packing.pack(places)).to(embedded.dtype)
        tokens = self.dropout(self.input_norm(packing.pack(embedded) * self.scale + positions))  # (tokens, hidden)

        projected = cache.of_source or self._project(source, is_step=length == 1 and mask is None)
        copies = batch_size // len(projected[0]) if source else 1  # beams that share a source
        after = DecoderCache(cache.length + length, [], projected)
        hidden_states, attentions, cross_attentions = [], [], []
        for number, layer in enumerate(self.layers):
            if need_hidden_states:
                hidden_states.append(packing.unpack(tokens))
            own = slice(2 * number, 2 * number + 2)  # its keys and its values
            past = Attended(cache.of_target[own], reach)
            of_source = None if source is None else Attended(projected[own], source.mask[::copies, None, None])
            tokens, seen, weights, cross_weights = layer(tokens, packing, past, of_source, need_weights)
            if self.causal:
                after.of_target += seen
            if need_weights:
                attentions.append(weights)
            if cross_weights is not None:
                cross_attentions.append(cross_weights)
        states = packing.unpack(self.norm(tokens))
        if need_hidden_states:
            hidden_states.append(states)
        return Decoded(states, after, hidden_states, attentions, cross_attentions)

    def _project(self, source: Source | None, is_step: bool) -> list[Tensor]:
        """Return each layer's keys and values of the source. The beams of a search share theirs."""
        if source is None:
            return []
        if is_step and not source.states.requires_grad:
            copies = source.copies()
            source = Source(source.states[::copies], source.mask[::copies])
        packing = Packing(len(source.mask), source.mask.size(1), source.mask)
        tokens = packing.pack(source.states)
        layers = cast(Iterable[TransformerLayer], self.layers)
        return [each for layer in layers for each in layer.cross_attention.keys_and_values(tokens, packing)]
