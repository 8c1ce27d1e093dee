"""A Transformer's decoder in a search, with a cache that is never reordered. `TransformerStack` is the reference."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.decoding import Source
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.multi_head import MultiHeadAttention, XavierLinear
from hf_reprlearn.nn.positions import LearnedPositions, SinusoidalPositions
from hf_reprlearn.nn.private_api import is_intercepted
from hf_reprlearn.nn.transformer import Residual, TransformerLayer, TransformerStack
from hf_reprlearn.ops.beam_attention import beam_attention
from hf_reprlearn.ops.dense import frozen_linear
from hf_reprlearn.ops.packing import Packing, packing_pays
from hf_reprlearn.ops.search import Remaining

_MOST_BEAMS = 12  # attention here grows with their square, and copying a cache only with their number
_SPARE_STEPS = 2  # the cache has room for a target so much longer than the source, and doubles when it is full
_PARTS = {TransformerStack, TransformerLayer, MultiHeadAttention, Residual, XavierLinear, FastDropout}
_PARTS |= {LearnedPositions, SinusoidalPositions, nn.LayerNorm, nn.Identity, nn.ModuleList, nn.Sequential}
_PARTS |= {type(activation()) for activation in ACTIVATIONS.values()}


def is_unchanged(module: nn.Module) -> bool:
    """Whether a call of a module does no more than its class's `forward` does in inference."""
    is_plain = all(type(weights) is nn.Parameter for weights in module.parameters(recurse=False))
    return is_plain and not (module.training or is_intercepted(module))


def _joined(*layers: nn.Module) -> Callable[[Tensor], Tensor]:
    """Return one dense layer whose output is those of several, side by side."""
    weights, biases = ([layer.get_parameter(name) for layer in layers] for name in ("weight", "bias"))
    return frozen_linear(*(each[0] if len(layers) == 1 else torch.cat([*each]) for each in (weights, biases)))


class _LayerSteps:
    """One layer, with the keys and values of the source and of the target, `(texts, 2, heads, slots, width)`."""

    def __init__(self, layer: TransformerLayer, source: Tensor, packing: Packing) -> None:
        own, cross = layer.attention, layer.cross_attention
        self.heads, self.fused, self.norm_first = own.num_heads, own.fused, layer.around_attention.norm_first
        norms = layer.around_attention.norm, layer.around_cross_attention.norm, layer.around_feed_forward.norm
        self.norms = [(norm.normalized_shape, norm.weight, norm.bias, norm.eps) for norm in norms]
        self.project, self.output = _joined(own.query, own.key, own.value), _joined(own.output)
        self.cross_query, self.cross_output = _joined(cross.query), _joined(cross.output)
        self.widen, self.narrow = _joined(layer.feed_forward[0]), _joined(layer.feed_forward[2])
        self.activation = layer.feed_forward[1].forward
        self.of_source = torch.stack(cross.keys_and_values(source, packing), dim=1)
        self.of_target = self.of_source[:, :, :, :0]

    def read(self, tokens: Tensor, visible: Tensor, in_source: Tensor) -> Tensor:
        """Map `(texts * beams, hidden)` to the same. Their keys and values fill the last slots of `visible`."""
        texts, beams, slots = visible.shape

        def attend_to_target(inputs: Tensor) -> Tensor:
            projected = self.project(inputs)  # queries, keys and values
            by_head = projected.view(texts, beams, 3, self.heads, -1).permute(0, 2, 3, 1, 4)
            self.of_target[:, :, :, slots - beams : slots] = by_head[:, 1:]
            return self.output(beam_attention(projected, self.of_target, visible, self.fused))

        def attend_to_source(inputs: Tensor) -> Tensor:
            return self.cross_output(beam_attention(self.cross_query(inputs), self.of_source, in_source, self.fused))

        def feed_forward(inputs: Tensor) -> Tensor:
            return self.narrow(self.activation(self.widen(inputs)))

        for sublayer, norm in zip((attend_to_target, attend_to_source, feed_forward), self.norms, strict=True):
            if self.norm_first:
                tokens = tokens + sublayer(torch.layer_norm(tokens, *norm))
            else:
                tokens = torch.layer_norm(tokens + sublayer(tokens), *norm)
        return tokens

    def grow(self, filled: int, slots: int) -> None:
        before = self.of_target
        self.of_target = before.new_empty(*before.shape[:3], slots, before.size(4))
        self.of_target[:, :, :, :filled] = before[:, :, :, :filled]

    def keep(self, remaining: Remaining, filled: int) -> None:
        remaining.compact(self.of_target[:, :, :, :filled])
        self.of_source, self.of_target = remaining.compact(self.of_source), self.of_target[: remaining.count]


class TransformerSteps:
    """The `Steps` of a decoder that `suits`.

    Each token that any beam of a text has read gets a slot for its keys and values, and stays there. The beams are the
    queries of one attention over all those slots, in which a mask shows each its own ancestors. So to follow the beams
    is to reorder that mask.

    Args:
        stack: The decoder.
        embed: Maps ids to word vectors.
        table: `(vocabulary, hidden)`, the output projection.
        source: With one row for each text.
        num_beams: For each text.
    """

    def __init__(
        self, stack: TransformerStack, embed: Callable[[Tensor], Tensor], table: Tensor, source: Source, num_beams: int
    ) -> None:
        texts, length = source.mask.shape
        packing = Packing(texts, length, source.mask if packing_pays(source.mask) else None)
        states = packing.pack(source.states)
        self.stack, self.embed, self.logits = stack, embed, frozen_linear(table)
        self.layers = [_LayerSteps(cast(TransformerLayer, layer), states, packing) for layer in stack.layers]
        self.in_source = source.mask[:, None].clone(memory_format=torch.contiguous_format)
        self.visible = source.mask.new_ones(texts, 1, 0)  # (texts, beams, slots)
        self.own_slots = torch.eye(num_beams, dtype=torch.bool, device=states.device)
        self.positions = table[:0]
        self.length = 0

    @staticmethod
    def suits(stack: nn.Module, num_beams: int) -> bool:
        """Whether a decoder has full attention, and no adapter, hook or other change that this class would pass by."""
        is_plain = all(type(module) in _PARTS and is_unchanged(module) for module in stack.modules())
        return is_plain and isinstance(stack, TransformerStack) and not stack.reach.window and num_beams <= _MOST_BEAMS

    def read(self, tokens: Tensor) -> Tensor:
        stack, (texts, beams) = self.stack, tokens.shape
        if self.length == len(self.positions):
            self._grow(beams)
        if not self.length:  # all beams are still alike
            tokens, beams = tokens[:, :1], 1
        self.visible = torch.cat([self.visible, self.own_slots[:beams, :beams].expand(texts, -1, -1)], dim=2)
        states = stack.input_norm(self.embed(tokens).flatten(0, 1) * stack.scale + self.positions[self.length])
        for layer in self.layers:
            states = layer.read(states, self.visible, self.in_source)
        self.length += 1
        return self.logits(stack.norm(states)).unflatten(0, tokens.shape)

    def follow(self, parents: Tensor) -> None:
        visible = self.visible.expand(-1, parents.size(1), -1)
        self.visible = visible.gather(1, parents[..., None].expand_as(visible))

    def keep(self, remaining: Remaining) -> None:
        self.visible, self.in_source = remaining.compact(self.visible), remaining.compact(self.in_source)
        for layer in self.layers:
            layer.keep(remaining, self.visible.size(2))

    def _grow(self, beams: int) -> None:
        positions, steps = self.stack.positions, max(2 * self.length, self.in_source.size(2) + _SPARE_STEPS)
        if isinstance(positions, LearnedPositions):
            positions.check(torch.tensor(self.length))
            steps = min(steps, positions.num_embeddings)
        self.positions = positions(torch.arange(steps, device=self.positions.device)).to(self.positions.dtype)
        for layer in self.layers:
            layer.grow(self.visible.size(2), steps * beams)
