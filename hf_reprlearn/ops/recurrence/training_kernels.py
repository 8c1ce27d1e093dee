"""The loops that train one direction of an LSTM, in float32. Nothing here checks bounds.

Tokens lie step by step, and within a step by falling length of their sequences. `counts[step]` sequences are still
running at a step, and they are the first of the step before. Arrays of states begin with zeros for every sequence.
"""

from numpy import ndarray

from hf_reprlearn.ops.jit import kernel
from hf_reprlearn.ops.recurrence.kernels import multiply
from hf_reprlearn.ops.recurrence.simd import LANES, Array, Value, simd
from hf_reprlearn.ops.recurrence.tiles import PANEL, sigmoid, tanh


@simd
def _copy_vector(matrix: Array, row: Value, column: Value, panels: Array, panel: Value, k: Value, at: Value) -> None:
    panels[panel, k, at] = matrix[row, column]


@kernel
def pack(matrix: ndarray, rows: ndarray, columns: int, panels: ndarray) -> None:
    """Cut `matrix[rows, :columns]` into `panels`, `(panels, rows, PANEL)`, and fill up the last with zeros."""
    whole = columns - columns % LANES
    for k, row in enumerate(rows):
        for column in range(0, whole, LANES):
            _copy_vector(matrix, row, column, panels, column // PANEL, k, column % PANEL)
        for column in range(whole, len(panels) * PANEL):
            panels[column // PANEL, k, column % PANEL] = matrix[row, column] if column < columns else 0


@simd
def _transpose_square(
    matrix: Array, rows: Array, first: Value, k: Value, panels: Array, panel: Value, at: Value
) -> None:
    vectors = [matrix[rows[first + lane], k] for lane in range(LANES)]
    for _ in range(LANES.bit_length() - 1):
        vectors = [vectors[lane // 2].interleaved(vectors[(lane + LANES) // 2], lane % 2) for lane in range(LANES)]
    for lane, vector in enumerate(vectors):
        panels[panel, k + lane, at] = vector


@kernel
def pack_transposed(matrix: ndarray, rows: ndarray, panels: ndarray) -> None:
    """Cut `matrix[rows].T` into `panels` of any whole number of vectors. The matrix is at least a vector wide."""
    depth, width = matrix.shape[1], panels.shape[2]
    for first in range(0, len(rows), LANES):
        for k in range(0, depth, LANES):
            _transpose_square(matrix, rows, first, min(k, depth - LANES), panels, first // width, first % width)


@simd
def _open_gates(gates: Array, token: Value, hidden: Array, memory: Array, before: Value, after: Value) -> None:
    """Replace the inputs of a token's gates by their values, and compute its states from the memory `before` it."""
    size = hidden.shape[1]
    for unit in size.steps(LANES):
        places = [(token, size * gate + unit) for gate in range(4)]
        values = [(tanh if gate == 2 else sigmoid)(gates[place]) for gate, place in enumerate(places)]
        input_gate, forget_gate, candidate, output_gate = values
        memory[after, unit] = kept = forget_gate * memory[before, unit] + input_gate * candidate
        hidden[after, unit] = output_gate * tanh(kept)
        for place, value in zip(places, values, strict=True):
            gates[place] = value


@simd
def _gate_gradients(
    gates: Array,
    token: Value,
    memory: Array,
    before: Value,
    after: Value,
    of_hidden: Array,
    of_memory: Array,
    row: Value,
    of_gates: Array,
) -> None:
    """Differentiate `_open_gates`. `of_memory[row]` has the gradient of the memory after the token, and then before."""
    size = memory.shape[1]
    for unit in size.steps(LANES):
        input_gate, forget_gate, candidate, output_gate = (gates[token, size * gate + unit] for gate in range(4))
        squashed, of_output = tanh(memory[after, unit]), of_hidden[after, unit]
        one = squashed.like(1)
        of_kept = of_memory[row, unit] + of_output * output_gate * (one - squashed * squashed)
        of_memory[row, unit] = of_kept * forget_gate
        gradients = (
            of_kept * candidate * input_gate * (one - input_gate),
            of_kept * memory[before, unit] * forget_gate * (one - forget_gate),
            of_kept * input_gate * (one - candidate * candidate),
            of_output * squashed * output_gate * (one - output_gate),
        )
        for gate, gradient in enumerate(gradients):
            of_gates[token, size * gate + unit] = gradient


@kernel
def forward_steps(
    counts: ndarray, counting: ndarray, size: int, panels: ndarray, gates: ndarray, hidden: ndarray, memory: ndarray
) -> None:
    """Fill `hidden` and `memory`. `gates` come with the input's share, and leave with their values.

    `panels` are the transposed recurrent weights of `size` units, and `counting` is 0, 1, 2 and so on.
    """
    token, before = 0, 0
    for count in counts:
        after, rows = counts[0] + token, counting[token:]
        multiply(hidden[before:], count, size if token else 0, panels, gates, rows, gates, rows)
        for row in range(count):
            _open_gates(gates, token + row, hidden, memory, before + row, after + row)
        token, before = token + count, after


@kernel
def backward_steps(
    counts: ndarray,
    counting: ndarray,
    panels: ndarray,
    gates: ndarray,
    memory: ndarray,
    of_hidden: ndarray,
    of_memory: ndarray,
    of_gates: ndarray,
) -> None:
    """Fill `of_gates`, the gradient of the gates' inputs. `of_hidden` comes with that of the outputs, and is spoilt.

    `panels` are the recurrent weights, and `of_memory` is zeros for every sequence.
    """
    token = len(gates)
    for step in range(len(counts) - 1, -1, -1):
        count = counts[step]
        token -= count
        after = counts[0] + token
        before = after - counts[max(step - 1, 0)]
        for row in range(count):
            _gate_gradients(gates, token + row, memory, before + row, after + row, of_hidden, of_memory, row, of_gates)
        if step:
            rows = counting[before:]
            multiply(of_gates[token:], count, panels.shape[1], panels, of_hidden, rows, of_hidden, rows)
