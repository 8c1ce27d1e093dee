"""Decoders that write a text from one vector. Their `Source` is that code, as a text of one token."""

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.decoding import Decoded, DecoderCache, Source
from hf_reprlearn.nn.multi_head import XavierLinear
from hf_reprlearn.nn.recurrent_decoders import DecoderShape, States, SutskeverDecoder
from hf_reprlearn.nn.transformer import TransformerShape, TransformerStack


class RecurrentCodeDecoder(SutskeverDecoder):
    """The code gives the first state (Bowman et al. 2016, figure 1), and is also joined to every word."""

    def __init__(self, shape: DecoderShape, code_size: int) -> None:
        super().__init__(shape, fed_size=code_size)
        self.state_shape = (shape.num_layers, 2 if shape.cell == "lstm" else 1, shape.hidden_size)
        self.first_state = nn.Linear(code_size, torch.Size(self.state_shape).numel())

    def start(self, source: Source) -> DecoderCache:
        states = self.first_state(source.states[:, 0]).tanh().unflatten(1, self.state_shape)
        return super().start(source._replace(final_states=states))

    def decode(
        self, embedded: Tensor, states: States, source: Source, cache: DecoderCache
    ) -> tuple[Tensor, States, Tensor | None]:
        codes = source.states.expand(-1, embedded.size(1), -1)
        return super().decode(torch.cat([embedded, codes], dim=2), states, source, cache)


class TransformerCodeDecoder(nn.Module):
    """A causal stack with the code added to every word (Li et al. 2020). Attention to one vector is a constant."""

    def __init__(self, shape: TransformerShape, num_layers: int, code_size: int) -> None:
        super().__init__()
        self.output_size = shape.hidden_size
        self.of_code = XavierLinear(code_size, shape.hidden_size, gain=0.1)  # small, or at first it drowns the words
        self.stack = TransformerStack(shape, num_layers, causal=True)

    def forward(
        self, embedded: Tensor, mask: Tensor | None, source: Source, cache: DecoderCache | None = None
    ) -> Decoded:
        """Read `(batch, length, hidden)`."""
        return self.stack(embedded + self.of_code(source.states) / self.stack.scale, mask, None, cache)
