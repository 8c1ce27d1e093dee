"""Decoding sequences that lie end to end in a NumPy array, as prediction on a CPU has them.

This gives what `cpu.decode` and `cpu.marginals` do, from the same `kernels`. But it prepares their arguments in a
kernel too, since for one sentence the dozens of small array operations would take longer than the arithmetic.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from hf_reprlearn.ops.chain.kernels import (
    LOG_FLOOR,
    log_backward,
    log_forward,
    scaled_backward,
    scaled_forward,
    viterbi,
)
from hf_reprlearn.ops.jit import kernel


class Ragged(NamedTuple):
    """The best tags of sequences that lie end to end, and the distribution over all tags.

    Attributes:
        tags: (tokens,), the best path.
        marginals: (tokens, tags), each tag's probability.
        forward: (tokens, tags), the same if only the scores up to that token are counted.
        factors: (from, to), the exponentials of the transitions, scaled so that the largest is 1.
    """

    tags: ndarray
    marginals: ndarray
    forward: ndarray
    factors: ndarray


def decode(
    emissions: ndarray,
    lengths: ndarray,
    transitions: ndarray,
    start: ndarray,
    end: ndarray,
    allowed: ndarray | None,
    temperature: float = 1.0,
) -> Ragged:
    """Decode. `allowed` is the `allowed_transitions` of the tags, if they have any.

    The probabilities are those of all scores divided by `temperature`. The path is found without it.
    """
    tokens, size = emissions.shape
    allowed = np.ones((size + 1, size + 1), np.bool_) if allowed is None else allowed
    fits = (transitions.shape, start.shape, end.shape, len(allowed)) == ((size, size), (size,), (size,), size + 1)
    if tokens != sum(lengths[lengths > 0].tolist()) or not fits:
        raise ValueError(f"emissions have shape {emissions.shape}; expected ({lengths.sum()}, {len(start)}).")
    unary, offsets = emissions.astype(np.float64, order="C"), np.zeros(len(lengths) + 1, np.int64)
    tables, path = np.zeros((4, size, size)), np.empty(tokens, np.int64)
    rows, is_sound = _prepare(
        unary, lengths, transitions, start, end, allowed, float(temperature), offsets, tables, path
    )
    offsets, (arriving, factors_arriving, factors_leaving, pairs) = offsets[: rows + 1], tables
    (alpha, incoming, marginals), log_z = np.zeros((3, tokens, size)), np.empty(rows)
    tempered, here = unary if temperature == 1 else unary / temperature, np.empty((2, size))
    if is_sound:
        scaled_forward(tempered, factors_arriving, path, offsets, alpha, incoming, log_z)
        is_sound = not any(map(math.isnan, log_z.tolist()))
    if is_sound:
        log_z.fill(1)  # now each row's weight
        scaled_backward(alpha, incoming, factors_leaving, offsets, log_z, marginals, pairs, here)
    else:
        leaving = np.ascontiguousarray(arriving.T / temperature)
        log_forward(tempered, leaving, path, offsets, np.arange(rows), alpha, incoming, log_z)
        log_backward(alpha, incoming, leaving, offsets, np.isfinite(log_z).astype(float), marginals, pairs, here)
        np.exp(alpha, out=alpha)
    viterbi(unary, arriving, offsets, path)
    return Ragged(path, marginals, alpha, factors_leaving)


@kernel
def _prepare(
    unary: ndarray,
    lengths: ndarray,
    transitions: ndarray,
    start: ndarray,
    end: ndarray,
    allowed: ndarray,
    temperature: float,
    offsets: ndarray,
    tables: ndarray,
    tags: ndarray,
) -> tuple[int, bool]:
    """Add the start and end scores to `unary`, list the non-empty rows' `offsets`, and make all `tags` unknown.

    The first `tables` get the transitions (to, from), and their exponentials at the `temperature` both ways round.
    Returns the number of rows, and whether the transitions suit the scaled recursion.
    """
    size, rows, top, is_sound = len(start), 0, -math.inf, True
    for length in lengths:
        if length > 0:
            first = offsets[rows]
            for j in range(size):
                unary[first, j] += start[j] if allowed[size, j] else -math.inf
                unary[first + length - 1, j] += end[j] if allowed[j, size] else -math.inf
            rows += 1
            offsets[rows] = first + length
    for t in range(len(tags)):
        tags[t] = -1
    for i in range(size):
        for j in range(size):
            tables[0, j, i] = transitions[i, j] if allowed[i, j] else -math.inf
            top = tables[0, j, i] if tables[0, j, i] > top else top
    for i in range(size):
        for j in range(size):
            score = (tables[0, j, i] - top) / temperature
            is_sound &= (score >= LOG_FLOOR) | (score == -math.inf)
            tables[1, j, i] = tables[2, i, j] = math.exp(score)
    return rows, is_sound
