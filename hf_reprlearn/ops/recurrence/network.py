"""A copy of a recurrent encoder's weights, laid out for the `kernels`, and the calls that run it."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from hf_reprlearn.ops.recurrence import kernels
from hf_reprlearn.ops.recurrence.inputs import Affine, Direction, Floats, Integers, Spelling, Weights
from hf_reprlearn.ops.recurrence.simd import LANES
from hf_reprlearn.ops.recurrence.tiles import GRU, PANEL, TILE_ROWS
from hf_reprlearn.ops.threads import Threads
from hf_reprlearn.text.characters import NUM_CHAR_IDS

_GROUP_TOKENS = 768  # about a millisecond's work, whose states stay in a core's cache
_GROUP_ROWS = 48
_LEAST_SHARE = 64  # tokens; fewer are done before another thread has woken


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def aligned(*shape: int) -> Floats:
    """Return an uninitialised array that begins on a cache line."""
    memory = np.empty(prod(shape) + 16, np.float32)
    start = -memory.__array_interface__["data"][0] % 64 // 4
    return memory[start : start + prod(shape)].reshape(shape)


def padded(values: Floats, *shape: int) -> Floats:
    result = aligned(*shape)
    result.fill(0)
    result[tuple(map(slice, values.shape))] = values
    return result


class Dense(NamedTuple):
    """`panels` are `(panels, inputs, PANEL)`, and `bias` is `(1, outputs)`. Zeros fill them up to half a panel."""

    panels: Floats
    bias: Floats

    @classmethod
    def of(cls, weight: Floats, bias: Floats) -> "Dense":
        outputs, inputs = weight.shape
        count = -(-outputs // PANEL)
        panels = aligned(count, inputs, PANEL)
        panels[:] = padded(weight, count * PANEL, inputs).reshape(count, PANEL, inputs).transpose(0, 2, 1)
        return cls(panels, padded(bias[None], 1, round_up(outputs, PANEL // 2)))


class Layer:
    """A recurrent layer in which each gate begins on a whole vector.

    Attributes:
        cell: The number of gates.
        units: The width of a gate, with its padding.
        of_input: The input's share of the gates, for all directions side by side. It has both biases where they add up.
        recurrent: The state's share, `(directions, panels, size, PANEL)`.
        recurrent_bias: Its bias, `(directions, gates)`, which only a GRU reads.
    """

    def __init__(self, directions: Sequence[Direction]) -> None:
        gates, self.size = directions[0].of_state.weight.shape
        self.cell, self.units = gates // self.size, round_up(self.size, LANES)
        self.width = round_up(self.cell * self.units, PANEL // 2)
        of_input = [self._spread(own.weight) for own, _ in directions]
        biases = [self._spread(own.bias if self.cell == GRU else own.bias + other.bias) for own, other in directions]
        self.of_input = Dense.of(np.concatenate(of_input), np.concatenate(biases))
        of_state = [Dense.of(*map(self._spread, each.of_state)) for each in directions]
        self.recurrent = aligned(len(directions), *of_state[0].panels.shape)
        self.recurrent[:] = [each.panels for each in of_state]
        self.recurrent_bias = np.concatenate([each.bias for each in of_state])

    def _spread(self, values: Floats) -> Floats:
        rest = values.shape[1:]
        by_gate = padded(values.reshape(self.cell, self.size, *rest), self.cell, self.units, *rest)
        return padded(by_gate.reshape(-1, *rest), self.width, *rest)


def _responses(spelling: Spelling | None) -> Floats:
    """Tabulate what each character adds to each filter at each offset of a window, `(offsets * ids, filters)`."""
    if spelling is None:
        return aligned(0, 0)
    characters, size = spelling.characters, spelling.characters.shape[1]
    widest = max(weight.shape[1] for weight, _ in spelling.filters)
    weight = np.concatenate([padded(weight, len(weight), widest) for weight, _ in spelling.filters])
    responses = np.einsum("ce,foe->ocf", characters, weight.reshape(len(weight), -1, size))  # no BLAS threads
    responses[0] += np.concatenate([bias for _, bias in spelling.filters])
    rows = len(responses) * NUM_CHAR_IDS
    return padded(responses.reshape(rows, len(weight)), rows, round_up(len(weight), LANES))


def _groups(lengths: Integers, batch_tokens: int) -> Integers:
    """Return the edges of the groups of sequences that advance together, given their lengths in falling order."""
    edges, tokens = [0], min(_GROUP_TOKENS, max(int(lengths.sum()) // 4, _LEAST_SHARE))
    while edges[-1] < len(lengths):
        longest = int(lengths[edges[-1]])
        rows = min(round_up(tokens // longest + 1, TILE_ROWS), _GROUP_ROWS, max(batch_tokens // longest, 1))
        edges.append(min(edges[-1] + rows, len(lengths)))
    return np.array(edges, np.int64)


class Network:
    """Runs the weights as they were when it was built. Any number of threads may use it at once.

    Attributes:
        type_width: The numbers that `embed` computes for a word.
        output_size: The numbers that `run` computes for a token.
    """

    def __init__(self, weights: Weights) -> None:
        self.layers = [Layer(directions) for directions in weights.layers]
        self.responses = _responses(weights.spelling)
        self.type_width = self.layers[0].of_input.bias.size
        size = self.layers[-1].size * len(weights.layers[-1])
        self.output = Dense.of(*weights.output or Affine(aligned(0, size), aligned(0)))
        self.output_size = len(weights.output.bias) if weights.output else size

    def embed(self, slots: Integers, vectors: Floats, char_ids: Integers, table: Floats, threads: Threads) -> None:
        """Fill `table[slots]`, for the words whose vectors are `vectors[slots]` and whose spellings are `char_ids`."""
        tickets, rows = np.zeros(1, np.int64), min(len(slots), kernels.BLOCK_ROWS)
        offsets, filters = len(self.responses) // NUM_CHAR_IDS, self.responses.shape[1]

        def work() -> None:
            floats = aligned(rows, vectors.shape[1] + filters), aligned(1, filters)
            space = *floats, np.empty(offsets, np.int64), np.zeros(rows, np.int64)
            given = slots, vectors, char_ids, self.responses, *self.layers[0].of_input
            kernels.embed_types(tickets, *given, table, *space)

        threads.run(work, -(-len(slots) // rows))

    def run(
        self,
        table: Floats,
        slots: Integers,
        lengths: Integers,
        batch_tokens: int,
        threads: Threads,
        meanwhile: Callable[[], object] | None = None,
    ) -> Floats:
        """Return `(tokens, output_size)` for non-empty sequences that lie end to end, given their tokens' slots."""
        order = np.argsort(-lengths, kind="stable")
        starts, lengths = (lengths.cumsum() - lengths)[order], lengths[order]
        groups, tokens = _groups(lengths, batch_tokens), np.arange(len(slots))
        for layer, dense in zip(self.layers, [*(each.of_input for each in self.layers[1:]), self.output], strict=True):
            outputs = aligned(len(tokens), dense.bias.size or self.output_size)
            _run_layer(layer, dense, (groups, starts, lengths), table, slots, outputs, threads, meanwhile)
            table, slots = outputs, tokens
        return table[:, : self.output_size]


def _run_layer(
    layer: Layer,
    dense: Dense,
    sequences: tuple[Integers, Integers, Integers],
    table: Floats,
    slots: Integers,
    outputs: Floats,
    threads: Threads,
    meanwhile: Callable[[], object] | None,
) -> None:
    groups, _, lengths = sequences
    tickets, tokens = np.zeros(1, np.int64), int(np.add.reduceat(lengths, groups[:-1]).max())
    rows, width = min(len(lengths), _GROUP_ROWS), layer.units * len(layer.recurrent)
    given = *sequences, table.reshape(-1, layer.width), slots, layer.cell, layer.recurrent, layer.recurrent_bias

    def work() -> None:
        floats = aligned(rows, layer.width), *aligned(2, rows, layer.units), aligned(tokens, width)
        kernels.run_layer(tickets, *given, *dense, outputs, *floats, np.empty((5, tokens), np.int64))

    threads.run(work, min(len(groups) - 1, len(slots) // _LEAST_SHARE), meanwhile)
