"""Stacks of recurrent layers over padded batches."""

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.dropout import VariationalDropout
from hf_reprlearn.ops.masking import invert, left_align, reorder, right_to_left

CELLS: dict[str, type[nn.RNN] | type[nn.GRU] | type[nn.LSTM]] = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class RecurrentStack(nn.Module):
    """Layers of Elman (1990), GRU (Cho et al. 2014) or LSTM (Hochreiter & Schmidhuber 1997) cells.

    A bidirectional layer gives h[t] = [forward[t]; backward[t]], each half of `hidden_size`, and the next layer reads
    both halves. Dropout applies to the input and to the output of every layer.

    Each direction is a one-way torch layer that reads the real tokens first, so padding comes after everything that
    matters and cannot reach it. This equals a packed sequence, but allows any mask, keeps the batch's width, and lets a
    CPU use its fused kernel, which packing does not.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        cell: str = "lstm",
        bidirectional: bool = True,
        dropout: float = 0.0,
        variational_dropout: bool = True,
    ) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.bidirectional = bidirectional
        self.dropout = VariationalDropout(dropout) if variational_dropout else nn.Dropout(dropout)
        directions = 2 if bidirectional else 1
        self.layers = nn.ModuleList(
            nn.ModuleList(CELLS[cell](size, hidden_size // directions, batch_first=True) for _ in range(directions))
            for size in [input_size] + [hidden_size] * (num_layers - 1)
        )

    def forward(self, inputs: Tensor, mask: Tensor) -> list[Tensor]:
        """Map `(batch, length, input_size)` to each layer's `(batch, length, hidden_size)`, zero where masked."""
        if inputs.size(1) == 0:  # torch's layers refuse a length of zero
            return [inputs.new_zeros(inputs.size(0), 0, self.hidden_size) for _ in self.layers]
        orders = [left_align(mask), right_to_left(mask)] if self.bidirectional else [left_align(mask)]
        outputs = []
        states = self.dropout(inputs)
        for layer in self.layers:
            halves = [
                reorder(_run(direction, reorder(states, order)), invert(order))
                for direction, order in zip(layer.children(), orders, strict=True)
            ]
            states = self.dropout(torch.cat(halves, dim=-1) * mask[..., None])
            outputs.append(states)
        return outputs


def _run(direction: nn.Module, inputs: Tensor) -> Tensor:
    """Run one torch layer. On a CPU it ignores autocast: oneDNN's half-precision LSTM fails on most processors."""
    if inputs.device.type != "cpu":
        return direction(inputs)[0]
    with torch.autocast(inputs.device.type, enabled=False):
        return direction(inputs.to(next(direction.parameters()).dtype))[0]
