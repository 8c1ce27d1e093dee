"""Stacks of recurrent layers over padded batches."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.checkpointing import CheckpointedLayers
from hf_reprlearn.nn.dropout import FastDropout, VariationalDropout
from hf_reprlearn.nn.kernel_training import takes_kernels
from hf_reprlearn.ops.dense import multiplies_in_bfloat16
from hf_reprlearn.ops.masking import invert, left_align, reorder, right_to_left
from hf_reprlearn.ops.sorted_rows import SortedRows

CELLS: dict[str, type[nn.RNN] | type[nn.GRU] | type[nn.LSTM]] = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
_WEIGHTS = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def check_shape(cell: str, hidden_size: int, bidirectional: bool) -> None:
    if cell not in CELLS:
        raise ValueError(f"cell={cell!r} is not a recurrent cell; choose from {', '.join(CELLS)}.")
    if bidirectional and hidden_size % 2:
        raise ValueError(f"hidden_size={hidden_size} cannot be split across two directions; try {hidden_size + 1}.")


class RecurrentStack(CheckpointedLayers):
    """Layers of Elman (1990), GRU (Cho et al. 2014) or LSTM (Hochreiter & Schmidhuber 1997) cells.

    A bidirectional layer gives h[t] = [forward[t]; backward[t]], each half of `hidden_size`, and the next layer reads
    both halves. Dropout applies to the input and to the output of every layer.

    Each direction is a one-way torch layer that reads the real tokens first, so padding comes after everything that
    matters and cannot reach it. This equals a packed sequence, but allows any mask, keeps the batch's width, and lets a
    CPU use its fused kernel, which packing does not.

    Args:
        input_size: The width of the input.
        hidden_size: The width of each layer's output.
        num_layers: The number of layers.
        cell: "lstm", "gru" or "rnn".
        bidirectional: Whether each layer also reads from right to left.
        dropout: The probability of dropout.
        variational_dropout: Whether dropout drops the same features at every step of a sequence.
        weight_dropout: Dropout on the recurrent weights, the same for a whole batch (Merity et al. 2018, section 2).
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
        weight_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.bidirectional = bidirectional
        self.weight_dropout = FastDropout(weight_dropout)
        self.dropout = VariationalDropout(dropout) if variational_dropout else nn.Dropout(dropout)
        directions = 2 if bidirectional else 1
        self.layers = nn.ModuleList(
            nn.ModuleList(CELLS[cell](size, hidden_size // directions, batch_first=True) for _ in range(directions))
            for size in [input_size] + [hidden_size] * (num_layers - 1)
        )

    def forward(self, inputs: Tensor, mask: Tensor, start: Tensor | None = None, need_finals: bool = False) -> Any:
        """Run the layers over a batch.

        `with_final_states` comes through here too, since FSDP and `device_map` provide the weights only during a call.

        Args:
            inputs: `(batch, length, input_size)`.
            mask: True at real tokens, `(batch, length)`, in any pattern.
            start: The states to start from, `(batch, layers, parts, hidden_size)`. An LSTM's parts are h and c. By
                default zeros.
            need_finals: Whether to also return the final states, in the shape of `start`.

        Returns:
            A list of each layer's output, `(batch, length, hidden_size)`, zero where masked. With `need_finals`, that
                list and the final states.
        """
        if need_finals:
            rows = SortedRows(mask.sum(1).clamp(min=1))
            outputs, ends = self._read(inputs, mask, rows if rows.lengths[-1] < mask.size(1) else None, start)
            finals = torch.stack([torch.cat(halves, dim=-1) for halves in ends], dim=1)
            return outputs, finals if start is None else torch.where(mask.any(1)[:, None, None, None], finals, start)
        if inputs.size(1) == 0:  # torch's layers refuse a length of zero
            return [inputs.new_zeros(inputs.size(0), 0, self.hidden_size) for _ in self.layers]
        if start is None and not self.is_checkpointing and takes_kernels(self.layers, inputs, mask):
            return self._read_on_kernels(inputs, mask)
        return self._read(inputs, mask, None, start)[0]

    def with_final_states(
        self, inputs: Tensor, mask: Tensor, start: Tensor | None = None
    ) -> tuple[list[Tensor], Tensor]:
        """Also return the states in which the layers end, `(batch, layers, parts, hidden_size)`, to `start` from later.

        An LSTM's parts are h and c. With padding, c at each row's own end needs a packed sequence, which is slower.
        """
        return self(inputs, mask, start, need_finals=True)

    def _read(
        self, inputs: Tensor, mask: Tensor, rows: SortedRows | None, start: Tensor | None = None
    ) -> tuple[list[Tensor], list[list[Tensor]]]:
        orders = [left_align(mask), right_to_left(mask)] if self.bidirectional else [left_align(mask)]
        drops = self.weight_dropout if self.training and self.weight_dropout.p else None

        def read_layer(depth: int, states: Tensor) -> tuple[Tensor, list[Tensor]]:
            halves, ends = [], []
            starts = [None] * len(orders) if start is None else start[:, depth].chunk(len(orders), dim=-1)
            for direction, order, state in zip(self.layers[depth].children(), orders, starts, strict=True):
                half, end = run_layer(direction, reorder(states, order), state, rows, drops)
                halves.append(reorder(half, invert(order)))
                ends.append(end)
            return self.dropout(torch.cat(halves, dim=-1) * mask[..., None]), ends

        states, outputs, finals = self.dropout(inputs), [], []
        for depth in range(len(self.layers)):
            states, ends = self.run_layer(depth, read_layer, depth, states)
            outputs.append(states)
            finals.append(ends)
        return outputs, finals

    def _read_on_kernels(self, inputs: Tensor, mask: Tensor) -> list[Tensor]:
        """Compute the outputs of `_read`, with the same random draws."""
        from hf_reprlearn.ops.recurrence.training import bidirectional_lstm  # numba is slow to import.

        states = [self.dropout(inputs)]
        for layer in self.layers:
            weights = [getattr(direction, name) for direction in layer.children() for name in _WEIGHTS]
            weights[1::4] = map(self.weight_dropout, weights[1::4])
            states.append(self.dropout(bidirectional_lstm(states[-1], mask, weights)))
        return states[1:]


def run_layer(
    layer: Any,
    inputs: Tensor,
    state: Tensor | None = None,
    rows: SortedRows | None = None,
    weight_dropout: nn.Module | None = None,
) -> tuple[Tensor, Tensor]:
    """Run a one-way torch layer from a `(batch, parts, hidden)` state. Return its outputs and its last state.

    With `rows`, each row stops at its own length. The layer may be an adapter's wrapper.
    """
    _, cell = _unwrapped(layer)
    with _own_precision(cell, inputs) as dtype, _differentiable(cell):
        inputs, start = inputs.to(dtype), None
        if state is not None:
            parts = tuple(part[None].to(dtype).contiguous() for part in state.unbind(1))
            start = parts if len(parts) > 1 else parts[0]
        run = layer if weight_dropout is None else partial(_with_dropped_weights, layer, weight_dropout)
        if rows is None:
            outputs, end = run(inputs, start)
        else:
            packed, end = run(rows.pack(inputs), start)
            outputs = rows.pad(packed, inputs.size(1))
    return outputs, (torch.cat(end) if isinstance(end, tuple) else end).transpose(0, 1)


def _unwrapped(layer: nn.Module) -> tuple[str, Any]:
    """Return torch's layer inside any adapter's wrapper, and the prefix of its weights' names."""
    name, cell = next((name, each) for name, each in layer.named_modules() if isinstance(each, nn.RNNBase))
    return name and f"{name}.", cell


def _with_dropped_weights(layer: Any, dropout: nn.Module, inputs: Any, start: Any) -> Any:
    """Run a shallow copy of the layer on copies of its weights, which cuDNN is then free to move into one buffer.

    The weights are read by name, because a replica of `DataParallel` has no `parameters()`.
    """
    prefix, cell = _unwrapped(layer)
    weights = {
        prefix + name: dropout(each) if name == "weight_hh_l0" else each.clone()
        for name, each in zip(_WEIGHTS, cell.all_weights[0], strict=True)
    }
    return torch.func.functional_call(copy.copy(layer), weights, (inputs, start))


def step_layer(layer: Any, inputs: Tensor, state: Sequence[Tensor]) -> Sequence[Tensor]:
    """Take one step on `(batch, input_size)`, without a sequence's set-up. The state's first part is the output."""
    if (
        not isinstance(layer, nn.RNNBase) or cast(Tensor, layer.weight_ih_l0).is_meta
    ):  # adapted or offloaded, so it needs a call
        return run_layer(layer, inputs[:, None], torch.stack(list(state), dim=1))[1].unbind(1)
    with _own_precision(layer, inputs) as dtype:
        inputs, state, weights = inputs.to(dtype), [part.to(dtype) for part in state], layer.all_weights[0]
        if len(state) > 1:
            return torch.lstm_cell(inputs, state, *weights)
        return [(torch.gru_cell if isinstance(layer, nn.GRU) else torch.rnn_tanh_cell)(inputs, state[0], *weights)]


@contextmanager
def _own_precision(cell: Any, inputs: Tensor) -> Iterator[torch.dtype]:
    """Yield the type for a layer's inputs, which is that of its weights unless CUDA's autocast will choose.

    On a CPU without instructions for the type, ignore autocast: oneDNN's half-precision LSTM fails there. On a GPU,
    ignore bfloat16: autocast gives cuDNN float16 instead, whose small gradients vanish unless the loss is scaled.
    """
    if inputs.is_cuda and torch.is_autocast_enabled("cuda"):
        is_kept = torch.get_autocast_dtype("cuda") == torch.float16
        with torch.autocast("cuda", enabled=is_kept):
            yield inputs.dtype if is_kept else cell.weight_ih_l0.dtype
    else:
        with torch.autocast("cpu", torch.bfloat16, enabled=multiplies_in_bfloat16()):
            yield cell.weight_ih_l0.dtype


@contextmanager
def _differentiable(cell: nn.Module) -> Iterator[None]:
    """Put a layer in training mode if a gradient may be wanted, since cuDNN has none in evaluation mode.

    Attribution and a VAE's optimised posteriors need one. The mode changes no result, as a lone layer has no dropout.
    """
    if cell.training or not torch.is_grad_enabled():
        yield
        return
    cell.training = True
    try:
        yield
    finally:
        cell.training = False
