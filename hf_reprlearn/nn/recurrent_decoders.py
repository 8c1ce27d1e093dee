"""The recurrent decoders of Sutskever et al. 2014, Bahdanau et al. 2015 and Luong et al. 2015."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.decoding import Decoded, DecoderCache, Source
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.recurrent import CELLS, run_layer, step_layer
from hf_reprlearn.nn.source_attention import SCORES

States = list[Sequence[Tensor]]
"""For each layer h, and for an LSTM c, both `(batch, hidden)`."""


class DecoderShape(NamedTuple):
    """`embedding_size` is the width of the inputs and of the outputs. `hidden_size` is also that of the source."""

    embedding_size: int
    hidden_size: int
    num_layers: int = 1
    cell: str = "lstm"
    dropout: float = 0.0
    attention_score: str = "general"
    input_feeding: bool = True


class RecurrentDecoder(nn.Module):
    """Recurrent layers that start in the states in which the encoder's layers ended. `fed_size` widens their input."""

    def __init__(self, shape: DecoderShape, fed_size: int = 0) -> None:
        super().__init__()
        self.output_size = shape.embedding_size
        self.dropout = FastDropout(shape.dropout)
        sizes = [shape.embedding_size + fed_size] + [shape.hidden_size] * (shape.num_layers - 1)
        self.layers = nn.ModuleList(CELLS[shape.cell](size, shape.hidden_size, batch_first=True) for size in sizes)

    def forward(
        self,
        embedded: Tensor,
        mask: Tensor | None,
        source: Source,
        cache: DecoderCache | None = None,
        need_weights: bool = False,
        need_hidden_states: bool = False,
    ) -> Decoded:
        """Read `(batch, length, embedding_size)`. Padding comes last, so it needs no `mask`."""
        cache = cache or self.start(source)
        states: States = [layer.unbind(1) for layer in cache.of_target[0].unbind(1)]
        embedded = self.dropout(embedded * math.sqrt(embedded.size(2)))
        outputs, states, weights = self.decode(embedded, states, source, cache)
        of_target = [torch.stack([torch.stack(list(parts), dim=1) for parts in states], dim=1), outputs[:, -1]]
        after = DecoderCache(cache.length + embedded.size(1), of_target, cache.of_source)
        return Decoded(outputs, after, [outputs], [], [] if weights is None else [weights[:, None]])

    def start(self, source: Source) -> DecoderCache:
        """The cache holds the layers' states and the last output, and of the source the keys of attention."""
        states = cast(Tensor, source.final_states)
        return DecoderCache(0, [states, states.new_zeros(len(states), self.output_size)])

    def decode(
        self, embedded: Tensor, states: States, source: Source, cache: DecoderCache
    ) -> tuple[Tensor, States, Tensor | None]:
        """Return the outputs, the last states, and any weights of attention, `(batch, length, source_length)`."""
        raise NotImplementedError

    def recur(self, inputs: Tensor, states: States) -> tuple[Tensor, States]:
        """Run the layers over `(batch, length, width)`, and return the top one's outputs."""
        after: States = []
        for number, (layer, state) in enumerate(zip(self.layers, states, strict=True)):
            inputs = self.dropout(inputs) if number else inputs
            if inputs.size(1) == 1:
                after.append(step_layer(layer, inputs[:, 0], state))
                inputs = after[-1][0][:, None]
            else:
                inputs, end = run_layer(layer, inputs, torch.stack(list(state), dim=1))
                after.append(end.unbind(1))
        return inputs, after


class SutskeverDecoder(RecurrentDecoder):
    """A language model that knows the source only through its first state (eq. 1).

    A projection brings its states to the width of the word vectors, if that is another.
    """

    def __init__(self, shape: DecoderShape, fed_size: int = 0) -> None:
        super().__init__(shape, fed_size)
        sizes = shape.hidden_size, shape.embedding_size
        self.output = nn.Identity() if sizes[0] == sizes[1] else nn.Linear(*sizes, bias=False)

    def decode(
        self, embedded: Tensor, states: States, source: Source, cache: DecoderCache
    ) -> tuple[Tensor, States, Tensor | None]:
        top, states = self.recur(embedded, states)
        return self.output(self.dropout(top)), states, None


class AttentiveDecoder(RecurrentDecoder):
    """What the decoders with attention share. With `input_feeding` they have to go a token at a time."""

    def __init__(self, shape: DecoderShape, fed_size: int) -> None:
        super().__init__(shape, fed_size * shape.input_feeding)
        self.input_feeding = shape.input_feeding
        self.attention = SCORES[shape.attention_score](shape.hidden_size)

    def start(self, source: Source) -> DecoderCache:
        return DecoderCache(0, super().start(source).of_target, [self.attention.keys(source.states)])


class BahdanauDecoder(AttentiveDecoder):
    """Attends first and then steps: c_i = attend(s_{i-1}), s_i = f(s_{i-1}, y_{i-1}, c_i) (section 3.1).

    The output is a maxout layer over [s_i; y_{i-1}; c_i] (appendix A.2.2). Without `input_feeding`, f does not get c_i.
    The first state is tanh(W h), where h is the encoder's final state in both directions; the paper takes only one.
    """

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__(shape, fed_size=shape.hidden_size)
        self.bridge = nn.Linear(shape.hidden_size, shape.hidden_size)
        self.output = nn.Linear(2 * shape.hidden_size + shape.embedding_size, 2 * shape.embedding_size)

    def start(self, source: Source) -> DecoderCache:
        return super().start(source._replace(final_states=self.bridge(source.final_states).tanh()))

    def decode(
        self, embedded: Tensor, states: States, source: Source, cache: DecoderCache
    ) -> tuple[Tensor, States, Tensor | None]:
        steps = []
        for word in embedded.split(1, dim=1):
            context, weights = self.attention(states[-1][0][:, None], cache.of_source[0], source)
            top, states = self.recur(torch.cat([word, context], dim=2) if self.input_feeding else word, states)
            steps.append((top, context, weights))
        tops, contexts, weights = (torch.cat(each, dim=1) for each in zip(*steps, strict=True))
        pairs = self.output(torch.cat([self.dropout(tops), embedded, contexts], dim=2))
        return self.dropout(torch.maximum(*pairs.chunk(2, dim=2))), states, weights


class LuongDecoder(AttentiveDecoder):
    """Steps first and then attends: c_t = attend(h_t), and the output is h̃_t = tanh(W [c_t; h_t]) (eq. 5).

    With `input_feeding`, h̃_t is joined to the next step's word (section 3.3).
    """

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__(shape, fed_size=shape.embedding_size)
        self.output = nn.Linear(2 * shape.hidden_size, shape.embedding_size)

    def decode(
        self, embedded: Tensor, states: States, source: Source, cache: DecoderCache
    ) -> tuple[Tensor, States, Tensor | None]:
        steps, output = [], cache.of_target[1][:, None]
        for words in embedded.split(1, dim=1) if self.input_feeding else [embedded]:
            top, states = self.recur(torch.cat([words, output], dim=2) if self.input_feeding else words, states)
            context, weights = self.attention(top, cache.of_source[0], source)
            output = self.dropout(self.output(torch.cat([context, top], dim=2)).tanh())
            steps.append((output, weights))
        outputs, weights = (torch.cat(each, dim=1) for each in zip(*steps, strict=True))
        return outputs, states, weights


DECODERS: dict[str, type[RecurrentDecoder]] = {
    "none": SutskeverDecoder,
    "additive": BahdanauDecoder,
    "dot": LuongDecoder,
    "general": LuongDecoder,
    "concat": LuongDecoder,
}
"""The decoder for each `attention_score`."""
