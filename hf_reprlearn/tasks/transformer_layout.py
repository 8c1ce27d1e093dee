"""The parts of an encoder-decoder Transformer, under the same names whichever class holds them."""

from typing import Any, NamedTuple

from torch import Tensor


class Attention(NamedTuple):
    """The four dense layers of an attention, and the layer norm that goes before or after it."""

    query: Any
    key: Any
    value: Any
    output: Any
    norm: Any


class FeedForward(NamedTuple):
    """output(activation(first(x))), or with a gate output(activation(first(x)) * gate(x))."""

    first: Any
    output: Any
    norm: Any
    gate: Any = None


class Layer(NamedTuple):
    """One layer. An encoder's has no `cross_attention`."""

    attention: Attention
    cross_attention: Attention | None
    feed_forward: FeedForward


class Stack(NamedTuple):
    """An encoder or a decoder.

    Attributes:
        word_vectors: `(vocabulary, hidden)`. They are multiplied by `scale`.
        positions: `(positions, hidden)`, which are added to those. T5 has a `relative_bias` instead.
        input_norm: The layer norm of that sum, if there is one.
        final_norm: The layer norm after the last layer. A stack has one if its norms come before the sublayers.
        relative_bias: `(buckets, heads)`, and the distance from which on there is only one bucket.
    """

    word_vectors: Tensor
    scale: float
    positions: Tensor | None
    layers: list[Layer]
    num_heads: int
    input_norm: Any = None
    final_norm: Any = None
    relative_bias: tuple[Tensor, int] | None = None


class TransformerLayout(NamedTuple):
    """A whole model.

    Attributes:
        projection: `(vocabulary, hidden)`, which gives the logits from the decoder's states times `output_scale`.
        activation: Its name in transformers.
        has_rms_norm: Whether layer norms leave the mean in, and have no bias.
        scales_queries: Whether attention divides by the root of a head's width.
    """

    encoder: Stack
    decoder: Stack
    projection: Tensor
    activation: str
    norm_eps: float
    projection_bias: Tensor | None = None
    output_scale: float = 1.0
    has_rms_norm: bool = False
    scales_queries: bool = True
