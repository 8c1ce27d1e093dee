"""The encoder and the decoder of the Transformer (Vaswani et al. 2017, section 3.1)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.checkpointing import CheckpointedLayers
from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.decoding import Decoded, DecoderCache, Source
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.multi_head import MultiHeadAttention, XavierLinear
from hf_reprlearn.nn.positions import LearnedPositions, SinusoidalPositions
from hf_reprlearn.ops.attention import Reach
from hf_reprlearn.ops.packing import Packing, packing_pays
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
    """The keys and values that a layer attends to, and which of them each query may see.

    Until a source's keys and values are known, `unprojected` holds its `(tokens, hidden)` and their packing.
    """

    keys_and_values: list[Tensor]
    allowed: Tensor | Reach
    unprojected: tuple[Tensor, Packing] | None = None


class LayerOutput(NamedTuple):
    """A layer's new `(tokens, hidden)`, the keys and values of both its attentions, and their weights."""

    tokens: Tensor
    of_target: list[Tensor]
    of_source: list[Tensor]
    weights: Tensor | None
    cross_weights: Tensor | None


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
    ) -> LayerOutput:
        """Read `(tokens, hidden)`, which follow the tokens of `past`."""
        inputs, of_source, cross_weights = self.around_attention.enter(tokens), [], None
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
            of_source = source.keys_and_values
            if source.unprojected is not None:
                of_source = self.cross_attention.keys_and_values(*source.unprojected)
            update, cross_weights = self.cross_attention(inputs, packing, *of_source, source.allowed, need_weights)
            tokens = self.around_cross_attention(tokens, update)

        update = self.feed_forward(self.around_feed_forward.enter(tokens))
        return LayerOutput(self.around_feed_forward(tokens, update), seen, of_source, weights, cross_weights)


class TransformerStack(CheckpointedLayers):
    """Positions and layers above word vectors: an encoder, a language model (`causal`), or a decoder (both flags).

    Where `packing_pays`, at most attention sees the padded batch, and every other step is spent on real tokens alone.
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
        position_ids: Tensor | None = None,
    ) -> Decoded:
        """Read `(batch, length, hidden)` vectors. Padding comes out as zeros. `mask` also covers a `cache`'s tokens.

        Without `position_ids`, `(batch, length)`, each row's real tokens are counted from 0. While activations are
        checkpointed, a cache is returned only if one was given.
        """
        keeps_cache = self.causal and (cache is not None or not self.is_checkpointing)
        cache, (batch_size, length, _) = cache or DecoderCache(), embedded.shape
        # Given positions mark a flattened batch, whose rows are too uneven to be read with their padding.
        packs = packing_pays(embedded) or (position_ids is not None and not cache.length)
        reach = self.reach._replace(mask=None if mask is None or (packing_pays(embedded) and mask.all()) else mask)
        real = None if reach.mask is None else reach.mask[:, cache.length :]
        packing = Packing(batch_size, length, real if packs else None)

        def padded(tokens: Tensor) -> Tensor:
            rows = packing.unpack(tokens)
            return rows if packs or real is None else rows.masked_fill(~real.to(rows.device)[..., None], 0)

        places = self._places(embedded, reach.mask, cache.length) if position_ids is None else position_ids
        places = packing.pack(places)
        if isinstance(self.positions, LearnedPositions) and self._must_check(
            self.positions.num_embeddings, cache.length + length, position_ids
        ):
            self.positions.check(places)
        positions = self.positions(places).to(embedded)
        tokens = self.dropout(self.input_norm(packing.pack(embedded) * self.scale + positions))  # (tokens, hidden)

        of_source = None if source is None else self._attended(source, cache, is_step=length == 1 and mask is None)
        after = DecoderCache(cache.length + length)
        hidden_states, attentions, cross_attentions = [], [], []
        for depth, layer in enumerate(self.layers):
            if need_hidden_states:
                hidden_states.append(padded(tokens))
                tokens = packing.pack(hidden_states[-1])  # so that the returned states get their gradients
            own = slice(2 * depth, 2 * depth + 2)  # its keys and its values
            past = Attended(cache.of_target[own], reach)
            attended = None if of_source is None else of_source._replace(keys_and_values=cache.of_source[own])
            output = self.run_layer(depth, layer, tokens, packing, past, attended, need_weights)
            tokens = output.tokens
            if keeps_cache:
                after.of_target += output.of_target
                after.of_source += output.of_source
            if need_weights:
                attentions.append(output.weights)
            if output.cross_weights is not None:
                cross_attentions.append(output.cross_weights)
        states = padded(self.norm(tokens))
        if need_hidden_states:
            hidden_states.append(states)
        return Decoded(states, after if keeps_cache else None, hidden_states, attentions, cross_attentions)

    @staticmethod
    def _places(embedded: Tensor, mask: Tensor | None, start: int) -> Tensor:
        """Count the real tokens of each row, of which the first `start` are cached."""
        if mask is None:
            return torch.arange(start, start + embedded.size(1), device=embedded.device).expand(embedded.size(0), -1)
        return (mask.cumsum(1)[:, start:] - 1).clamp(min=0)

    @staticmethod
    def _must_check(limit: int, length: int, position_ids: Tensor | None) -> bool:
        """Whether to look for positions that have no vector. Counted ones cannot exceed the `length` of the rows."""
        if is_exporting():
            return False
        return length > limit or (position_ids is not None and packing_pays(position_ids))

    @staticmethod
    def _attended(source: Source, cache: DecoderCache, is_step: bool) -> Attended:
        """Prepare a source for the layers. The beams of a search share their keys and values."""
        if cache.of_source:
            return Attended([], source.mask[:: len(source.mask) // len(cache.of_source[0]), None, None])
        if is_step and not source.states.requires_grad:
            copies = source.copies()
            source = Source(source.states[::copies], source.mask[::copies])
        packing = Packing(source.mask.size(0), source.mask.size(1), source.mask if packing_pays(source.mask) else None)
        return Attended([], source.mask[:, None, None], (packing.pack(source.states), packing))
