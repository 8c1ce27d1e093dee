"""The loops of a recurrent encoder, in float32. Nothing here checks bounds, and callers allocate every array.

All threads call a kernel at once, each with working space of its own, and share out its work by drawing `tickets`. Each
number is summed in one order whatever the rows beside it, so no result depends on batch mates or threads.
"""

import math

from numpy import ndarray

from hf_reprlearn.ops.jit import kernel
from hf_reprlearn.ops.recurrence.tiles import (
    GRU,
    PANEL,
    TILE_ROWS,
    advance,
    multiply_tile,
    pool_window,
    store_tanh,
    take_ticket,
)
from hf_reprlearn.text.characters import FILLER, NUM_CHAR_IDS

BLOCK_ROWS = 96
"""The rows that meet each panel of weights while it is in the cache."""


@kernel
def multiply(
    inputs: ndarray,
    count: int,
    depth: int,
    panels: ndarray,
    added: ndarray,
    added_rows: ndarray,
    outputs: ndarray,
    output_rows: ndarray,
) -> None:
    """Set `outputs[output_rows[r]]` to `inputs[r, :depth] @ weights + added[added_rows[r]]`, for `count` rows.

    `panels`, `(panels, inputs, PANEL)`, are the weights cut into runs of columns.
    """
    for block in range(0, count, BLOCK_ROWS):
        end = min(block + BLOCK_ROWS, count)
        for panel in range(len(panels)):
            columns = min(outputs.shape[1] - panel * PANEL, PANEL)
            for first in range(block, end, TILE_ROWS):
                rows = min(end - first, TILE_ROWS)
                multiply_tile(
                    inputs, first, rows, columns, depth, panels, panel, added, added_rows, outputs, output_rows
                )


@kernel
def embed_types(
    tickets: ndarray,
    slots: ndarray,
    vectors: ndarray,
    char_ids: ndarray,
    responses: ndarray,
    panels: ndarray,
    bias: ndarray,
    table: ndarray,
    inputs: ndarray,
    best: ndarray,
    window: ndarray,
    zeros: ndarray,
) -> None:
    """Fill some `slots` of the `table` with the first layer's product of a word's vector and its spelling.

    `vectors[slots[i]]` and `char_ids[i]` describe a word. `responses[offset * NUM_CHAR_IDS + id]` is what a character
    adds to every filter at that offset of its window. The last four arguments are working space.
    """
    size, width = vectors.shape[1], char_ids.shape[1]
    while True:
        first = take_ticket(tickets) * len(inputs)
        if first >= len(slots):
            return
        count = min(len(inputs), len(slots) - first)
        for row in range(count):
            word, slot, is_spelt = first + row, slots[first + row], False
            for j in range(size):
                inputs[row, j] = vectors[slot, j]
            for j in range(best.shape[1]):
                best[0, j] = -math.inf
            for start in range(width):
                if char_ids[word, start] != 0 and char_ids[word, start] != FILLER:
                    for offset in range(len(window)):
                        character = char_ids[word, start + offset] if start + offset < width else 0
                        window[offset] = offset * NUM_CHAR_IDS + (0 if character == FILLER else character)
                    pool_window(responses, window, best)
                    is_spelt = True
            for j in range(0 if is_spelt else best.shape[1]):
                best[0, j] = 0
            store_tanh(best, inputs, row, size)
        multiply(inputs, count, panels.shape[1], panels, bias, zeros, table, slots[first:])


@kernel
def run_layer(
    tickets: ndarray,
    groups: ndarray,
    starts: ndarray,
    lengths: ndarray,
    table: ndarray,
    table_rows: ndarray,
    cell: int,
    recurrent: ndarray,
    recurrent_bias: ndarray,
    panels: ndarray,
    bias: ndarray,
    outputs: ndarray,
    sums: ndarray,
    hidden: ndarray,
    memory: ndarray,
    states: ndarray,
    indices: ndarray,
) -> None:
    """Run every direction of a layer, then the dense layer that reads it. The last five arguments are working space.

    A sequence is the tokens from its `starts` on. Sequences come longest first, and `groups` has the edges of those
    that advance together. So the ones that are still running are the first of their group, and no step is padded.

    `table[table_rows[token] * directions + direction]` is the input's share of the gates. `recurrent` has each
    direction's panels, and `panels` those of the dense layer. Its result goes to `outputs[token]`, and
    without any panels the layer's own states do.
    """
    directions, size = len(recurrent), recurrent.shape[2]
    counting, offsets, added_rows, read_rows, places = indices[0], indices[1], indices[2], indices[3], indices[4]
    while True:
        group = take_ticket(tickets)
        if group >= len(groups) - 1:
            return
        first, count, tokens = groups[group], groups[group + 1] - groups[group], 0
        for row in range(count):
            counting[row], offsets[row] = row, tokens
            for t in range(lengths[first + row]):
                places[tokens] = starts[first + row] + t
                tokens += 1

        for direction in range(directions):
            running, weights = count, recurrent[direction]
            added = recurrent_bias if cell == GRU else table  # a GRU has to keep the two shares apart
            for row in range(count):
                for j in range(memory.shape[1]):
                    memory[row, j] = 0
            for step in range(lengths[first]):
                while lengths[first + running - 1] <= step:
                    running -= 1
                for row in range(running):
                    t = lengths[first + row] - 1 - step if direction else step
                    read_rows[row] = table_rows[starts[first + row] + t] * directions + direction
                    added_rows[row] = direction if cell == GRU else read_rows[row]
                multiply(hidden, running, size if step else 0, weights, added, added_rows, sums, counting)
                for row in range(running):
                    token = offsets[row] + (lengths[first + row] - 1 - step if direction else step)
                    advance(cell, row, sums, table, read_rows[row], hidden, memory, states, token, direction * size)

        for token in range(tokens):
            added_rows[token] = 0
            place = places[token]
            for j in range(0 if len(panels) else outputs.shape[1]):
                outputs[place, j] = states[token, j]
        multiply(states, tokens, directions * size, panels, bias, added_rows, outputs, places)


@kernel
def rows_differ(table: ndarray, rows: ndarray, copies: ndarray, slots: ndarray) -> bool:
    """Whether `table[rows[slot]]` differs from `copies[slot]` for any of the `slots`. Both hold floats' bits."""
    difference = 0
    for slot in slots:
        row = rows[slot]
        for j in range(copies.shape[1]):
            difference |= table[row, j] ^ copies[slot, j]
    return difference != 0
