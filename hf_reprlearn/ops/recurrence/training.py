"""A bidirectional LSTM layer with gradients, on a CPU. torch's layers are the reference.

Each direction is a job for one thread, which packs its own weights and computes no padded step. With four threads or
more the rows of a batch are shared out too, so the gradients of the weights depend on the threads by rounding.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hf_reprlearn.ops.recurrence.inputs import Floats, Integers
from hf_reprlearn.ops.recurrence.kernels import multiply
from hf_reprlearn.ops.recurrence.network import aligned, padded, round_up
from hf_reprlearn.ops.recurrence.simd import LANES
from hf_reprlearn.ops.recurrence.tiles import PANEL
from hf_reprlearn.ops.recurrence.training_kernels import backward_steps, forward_steps, pack, pack_transposed
from hf_reprlearn.ops.team import run_in_team

_LEAST_ROWS = 8  # of a job; with fewer, a step would mostly wait for the weights
_TOKENS_AT_ONCE = 512  # in the gradient of the weights, so that both factors stay in a core's cache


def _panels(matrix: Floats, rows: Integers, columns: int) -> Floats:
    panels = aligned(-(-columns // PANEL), len(rows), PANEL)
    pack(matrix, rows, columns, panels)
    return panels


def _transposed_panels(matrix: Floats, rows: Integers, width: int = PANEL) -> Floats:
    matrix = matrix if matrix.shape[1] >= LANES else padded(matrix, len(matrix), LANES)
    panels = aligned(len(rows) // width, matrix.shape[1], width)
    pack_transposed(matrix, rows, panels)
    return panels


def _zeros(rows: int, width: int) -> Floats:
    """Return zeros whose rows `multiply` can write."""
    return padded(np.empty((0, 0), np.float32), rows, round_up(width, PANEL // 2))


class _Job:
    """One direction over some rows of a batch. Between `forward` and `backward` it keeps its gates and states.

    Args:
        mask: `(batch, length)`, true at the tokens of this job.
        direction: 0 reads from left to right, and 1 from right to left.
        size: The direction's units.
    """

    def __init__(self, mask: NDArray[np.bool_], direction: int, size: int) -> None:
        places, lengths = np.flatnonzero(mask), mask.sum(1)
        rows = places // mask.shape[1]
        steps = np.arange(len(places)) - (lengths.cumsum() - lengths)[rows]
        steps = lengths[rows] - 1 - steps if direction else steps
        self.places = places[np.lexsort((rows, -lengths[rows], steps))]  # of the tokens in the flattened batch
        self.counts = np.bincount(steps)
        self.counting = np.arange(len(places) + self.counts[0])
        self.direction, self.size, self.units = direction, size, round_up(size, LANES)
        # Each gate is filled up to whole vectors with copies of its last unit, which nothing reads.
        self.gate_rows = (np.arange(4)[:, None] * size + np.arange(self.units).clip(max=size - 1)).ravel()

    def forward(self, inputs: Floats, weights: Sequence[Floats], outputs: Floats) -> None:
        """Write its share of `outputs`, `(batch * length, 2, size)`."""
        of_input, of_state, *biases = weights
        tokens, width, rows = len(self.places), inputs.shape[1], self.gate_rows
        bias = (biases[0] + biases[1])[None, rows]
        self.gates, self.hidden, self.memory = aligned(tokens, len(rows)), *aligned(2, len(self.counting), self.units)
        self.hidden[: self.counts[0]] = self.memory[: self.counts[0]] = 0
        panels = _transposed_panels(of_input, rows)
        multiply(
            inputs[self.places], tokens, width, panels, bias, np.zeros(tokens, np.int64), self.gates, self.counting
        )
        panels = _transposed_panels(of_state, rows)
        forward_steps(self.counts, self.counting, self.size, panels, self.gates, self.hidden, self.memory)
        outputs[self.places, self.direction] = self.hidden[self.counts[0] :, : self.size]

    def backward(
        self, inputs: Floats, weights: Sequence[Floats], of_outputs: Floats, of_inputs: Floats
    ) -> list[Floats]:
        """Add to its own rows of `of_inputs`, and return the gradients of both weights and of either bias."""
        first, tokens, width, rows = self.counts[0], len(self.places), inputs.shape[1], self.gate_rows
        of_hidden, of_gates = _zeros(len(self.counting), self.size), aligned(*self.gates.shape)
        of_hidden[first:, : self.size] = of_outputs[self.places, self.direction]
        given = _panels(weights[1], rows, self.size), self.gates, self.memory
        backward_steps(self.counts, self.counting, *given, of_hidden, _zeros(first, self.size), of_gates)
        panels = _panels(weights[0], rows, width)
        multiply(of_gates, tokens, len(rows), panels, of_inputs, self.places, of_inputs, self.places)

        earlier = self.counting[first:] - np.repeat([first, *self.counts[:-1]], self.counts)  # each token's last state
        of_bias = of_gates.sum(0).reshape(4, -1)[:, : self.size].ravel()
        return [*self._of_weights(of_gates, (inputs, self.places, width), (self.hidden, earlier, self.size)), of_bias]

    def _of_weights(self, of_gates: Floats, *factors: tuple[Floats, Integers, int]) -> list[Floats]:
        """Return `of_gates.T @ matrix[places, :columns]` for each factor. The gates that fill up add only zeros."""
        rows, totals = self.gate_rows, [_zeros(4 * self.size, columns) for *_, columns in factors]
        for part in np.array_split(np.arange(len(of_gates)), -(-len(of_gates) // _TOKENS_AT_ONCE)):
            filled = np.resize(part, round_up(len(part), LANES))
            transposed = _transposed_panels(of_gates, filled, len(filled))[0]
            for total, (matrix, places, columns) in zip(totals, factors, strict=True):
                panels = _panels(matrix, places[part], columns)
                multiply(transposed, len(rows), len(part), panels, total, rows, total, rows)
        return [np.ascontiguousarray(total[:, :columns]) for total, (*_, columns) in zip(totals, factors, strict=True)]


def _array(tensor: Tensor) -> Any:
    """Through DLPack, because a tensor that has been given to `numpy()` can never be resized."""
    return np.from_dlpack(tensor.detach().contiguous())


class _BiLstm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, mask: Tensor, *weights: Tensor) -> Tensor:
        size, real = weights[1].size(1), mask.numpy()
        rows = np.argsort(-real.sum(1), kind="stable")[: real.any(1).sum()]
        shares, jobs = max(min(torch.get_num_threads() // 2, len(rows) // _LEAST_ROWS), 1), []
        for share in range(shares):
            own = real & np.isin(np.arange(len(real)), rows[share::shares])[:, None]
            jobs += [_Job(own, direction, size) for direction in range(2)]
        outputs = inputs.new_zeros(*mask.shape, 2 * size)
        given, written = _array(inputs.flatten(0, 1)), outputs.numpy().reshape(-1, 2, size)
        arrays = [list(map(_array, weights[:4])), list(map(_array, weights[4:]))]
        run_in_team([partial(job.forward, given, arrays[job.direction], written) for job in jobs])
        context.save_for_backward(inputs, *weights)
        context.jobs = jobs
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, *weights), jobs = context.saved_tensors, context.jobs
        given, of_outputs = _array(inputs.flatten(0, 1)), _array(gradient).reshape(-1, 2, weights[1].size(1))
        arrays = [list(map(_array, weights[:2])), list(map(_array, weights[4:6]))]
        of_inputs = inputs.new_zeros(2, len(given), round_up(given.shape[1], PANEL // 2))
        written = of_inputs.numpy()
        found = run_in_team(
            [partial(job.backward, given, arrays[job.direction], of_outputs, written[job.direction]) for job in jobs]
        )
        of_weights: list[Tensor] = []
        for direction in range(2):
            *own, bias = (
                torch.from_numpy(sum(parts[1:], parts[0])) for parts in zip(*found[direction::2], strict=True)
            )
            of_weights += [*own, bias, bias.clone()]
        return of_inputs[..., : given.shape[1]].sum(0).view_as(inputs), None, *of_weights


def bidirectional_lstm(inputs: Tensor, mask: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """Map float32 `(batch, length, input_size)` to `(batch, length, 2 * size)`, zero where masked.

    Args:
        mask: `(batch, length)`, true at the tokens that are read. There must be at least one.
        weights: `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh` as torch has them, for each direction in turn.
    """
    return _BiLstm.apply(inputs, mask, *weights)
