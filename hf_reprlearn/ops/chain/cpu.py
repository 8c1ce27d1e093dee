"""The chain on CPU tensors: gather the real tokens, run the numba `kernels` in float64, and scatter the results back.

Arguments are those of `inference`, already checked, with a boolean mask.
"""

import math

import numpy as np
import torch
from torch import Tensor

from hf_reprlearn.ops.chain import kernels
from hf_reprlearn.ops.chain.scores import IGNORE_INDEX, UNKNOWN_INDEX, Differentiable, NBest, Scores

# NaN and infinite scores have defined results here, so numpy has nothing to warn about.
_quietly = np.errstate(invalid="ignore", over="ignore")


def _array(scores: Tensor) -> np.ndarray:
    scores = scores.detach()
    return (scores if scores.dtype == torch.float64 else scores.float()).numpy()


def _copied(weights: Tensor) -> np.ndarray:
    """Leave a parameter's memory alone: once numpy has seen it, FSDP can no longer free it."""
    return weights.detach().to(torch.float64, memory_format=torch.contiguous_format, copy=True).numpy()


class _Packed:
    """The real tokens of a batch, end to end, as the kernels take them. Empty sequences are left out."""

    def __init__(self, scores: Scores, mask: Tensor) -> None:
        self.shape = batch, length = mask.shape
        self.positions = np.flatnonzero(mask.numpy())
        lengths = mask.numpy().sum(1)
        self.nonempty = lengths > 0
        self.lengths = lengths[self.nonempty]
        self.offsets = np.zeros(len(self.lengths) + 1, np.int64)
        self.lengths.cumsum(out=self.offsets[1:])
        self.first, self.last = self.offsets[:-1], self.offsets[1:] - 1
        self.transitions = _copied(scores.transitions)
        emissions = _array(scores.emissions).reshape(batch * length, len(self.transitions))
        self.precision = emissions.dtype
        self.unary = emissions.take(self.positions, axis=0).astype(np.float64, copy=False)  # (tokens, tags)
        self.unary[self.first] += _copied(scores.start)
        self.unary[self.last] += _copied(scores.end)

    def by_position(self, values: np.ndarray, fill: float = 0) -> Tensor:
        """(tokens, ...) -> (batch, length, ...)"""
        padded = np.full((math.prod(self.shape), *values.shape[1:]), fill, values.dtype)
        padded[self.positions] = values
        return torch.from_numpy(padded.reshape(*self.shape, *values.shape[1:]))

    def by_sequence(self, values: np.ndarray, fill: float | np.ndarray = 0) -> Tensor:
        """(rows, ...) -> (batch, ...)"""
        padded = np.full(self.nonempty.shape + values.shape[1:], fill, values.dtype)
        padded[self.nonempty] = values
        return torch.from_numpy(padded)

    def gradients(self, of_unary: np.ndarray, of_transitions: np.ndarray) -> Scores:
        """Turn the gradients of `unary` and `transitions` into those of the scores."""
        parameters = of_transitions, of_unary[self.first].sum(0), of_unary[self.last].sum(0)
        return Scores(self.by_position(of_unary.astype(self.precision, copy=False)), *map(torch.from_numpy, parameters))


class _Lattice:
    """A finished forward pass over the paths that agree with `tags` (tokens,), or over all paths.

    Each row is tried in scaled probabilities, and redone in log space if that might have lost anything.
    """

    def __init__(self, chain: _Packed, tags: np.ndarray | None = None) -> None:
        if tags is None:
            tags = np.full(len(chain.unary), UNKNOWN_INDEX, np.int64)
        self.chain = chain
        self.alpha, self.incoming = np.empty_like(chain.unary), np.empty_like(chain.unary)
        self.log_z = np.full(len(chain.lengths), np.nan)
        outputs = self.alpha, self.incoming, self.log_z

        top = chain.transitions.max()
        self.factors = np.exp(chain.transitions - top)
        if np.isfinite(top) and ((chain.transitions - top >= kernels.LOG_FLOOR) | (chain.transitions == -np.inf)).all():
            kernels.scaled_forward(chain.unary, self.factors.T.copy(), tags, chain.offsets, *outputs)
            self.log_z += (chain.lengths - 1) * top
        self.in_log_space = np.isnan(self.log_z)
        if self.in_log_space.any():
            rows = np.flatnonzero(self.in_log_space)
            kernels.log_forward(chain.unary, chain.transitions, tags, chain.offsets, rows, *outputs)

    def add_expectations(self, weights: np.ndarray, marginals: np.ndarray, counts: np.ndarray) -> None:
        """Add the gradient of `weights @ log_z` to `marginals` (tokens, tags) and `counts` (from, to)."""
        chain, here = self.chain, np.empty((2, len(counts)))
        scaled = np.where(self.in_log_space, 0.0, weights)
        if scaled.any():
            pairs = np.zeros_like(counts)
            kernels.scaled_backward(
                self.alpha, self.incoming, self.factors, chain.offsets, scaled, marginals, pairs, here
            )
            counts += pairs * self.factors
        if self.in_log_space.any():
            rest = np.where(self.in_log_space & (self.log_z != -np.inf), weights, 0.0)
            kernels.log_backward(
                self.alpha, self.incoming, chain.transitions, chain.offsets, rest, marginals, counts, here
            )


class _Path:
    """What a `_Lattice` comes to when every tag is known: one path for each row, whose score is its log Z."""

    def __init__(self, chain: _Packed, tags: np.ndarray) -> None:
        size = len(chain.transitions)
        self.chain = chain
        self.cells = np.arange(len(tags)) * size + tags
        self.moves = np.roll(tags, 1) * size + tags  # The move into a row's first token does not count.
        steps = chain.transitions.take(self.moves)
        steps[chain.first] = 0
        self.log_z = np.add.reduceat(steps + chain.unary.take(self.cells), chain.first)

    def add_expectations(self, weights: np.ndarray, marginals: np.ndarray, counts: np.ndarray) -> None:
        """Add the gradient of `weights @ log_z` to `marginals` (tokens, tags) and `counts` (from, to)."""
        weights = weights.repeat(self.chain.lengths)
        marginals.reshape(-1)[self.cells] += weights
        weights[self.chain.first] = 0
        counts += np.bincount(self.moves, weights, counts.size).reshape(counts.shape)


class _LogLattice:
    """A finished forward pass over all paths, in log space throughout, so that no probability is too small for it."""

    def __init__(self, unary: np.ndarray, transitions: np.ndarray, offsets: np.ndarray) -> None:
        self.transitions, self.offsets = transitions, offsets
        self.alpha, self.incoming = np.empty_like(unary), np.empty_like(unary)
        tags, rows = np.full(len(unary), UNKNOWN_INDEX, np.int64), np.arange(len(offsets) - 1)
        kernels.log_forward(unary, transitions, tags, offsets, rows, self.alpha, self.incoming, np.empty(len(rows)))

    def pass_back(self, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradients of `unary` and the transitions, given that of log alpha."""
        totals, counts = gradient.copy(), np.zeros_like(self.transitions)
        kernels.log_pass_back(self.alpha, self.incoming, self.transitions, self.offsets, totals, counts)
        return totals, counts


@_quietly
def log_likelihood(scores: Scores, mask: Tensor, tags: Tensor) -> Differentiable:
    """Return (batch,): log Z of the paths that agree with the tags, less log Z of all.

    Its gradient is observed less expected counts.
    """
    chain = _Packed(scores, mask)
    known = tags.numpy().take(chain.positions)
    agreeing, everything = _Lattice(chain, known) if UNKNOWN_INDEX in known else _Path(chain, known), _Lattice(chain)
    impossible = (agreeing.log_z == -np.inf) & ~np.isnan(everything.log_z)

    @_quietly
    def backward(gradient: Tensor) -> Scores:
        weights = np.where(impossible, 0.0, gradient.numpy()[chain.nonempty])
        of_unary, of_transitions = np.zeros_like(chain.unary), np.zeros_like(chain.transitions)
        agreeing.add_expectations(weights, of_unary, of_transitions)
        everything.add_expectations(-weights, of_unary, of_transitions)
        return chain.gradients(of_unary, of_transitions)

    difference = np.minimum(agreeing.log_z - everything.log_z, 0)  # Rounding can push it above zero.
    return Differentiable(chain.by_sequence(np.where(impossible, -np.inf, difference)), backward)


@_quietly
def log_marginals(scores: Scores, mask: Tensor) -> Differentiable:
    """Return (batch, length, tags): log_softmax(log alpha + log beta). Beta is `incoming` in the reversed chain."""
    chain = _Packed(scores, mask)
    ahead = _LogLattice(chain.unary, chain.transitions, chain.offsets)
    behind = _LogLattice(chain.unary[::-1].copy(), chain.transitions.T.copy(), len(chain.unary) - chain.offsets[::-1])
    joint = ahead.alpha + behind.incoming[::-1]
    impossible = joint == -np.inf
    normalised = np.where(impossible, -np.inf, torch.from_numpy(joint).log_softmax(1).numpy())

    @_quietly
    def backward(gradient: Tensor) -> Scores:
        own = np.where(impossible, 0.0, gradient.flatten(0, 1).numpy()[chain.positions])
        of_joint = own - np.exp(normalised) * own.sum(1, keepdims=True)
        of_prefixes, counts = ahead.pass_back(of_joint)
        of_suffixes, reversed_counts = behind.pass_back(of_joint[::-1])
        of_unary = of_prefixes + of_suffixes[::-1] - of_joint  # Both hold the token's own share.
        return chain.gradients(of_unary, counts + reversed_counts.T)

    return Differentiable(chain.by_position(normalised), backward)


@_quietly
def marginals(scores: Scores, mask: Tensor) -> Tensor:
    """Return (batch, length, tags)."""
    chain = _Packed(scores, mask)
    result = np.zeros_like(chain.unary)
    _Lattice(chain).add_expectations(np.ones(len(chain.lengths)), result, np.zeros_like(chain.transitions))
    return chain.by_position(result)


@_quietly
def decode(scores: Scores, mask: Tensor) -> Tensor:
    """Return (batch, length)."""
    chain = _Packed(scores, mask)
    path = np.empty(len(chain.unary), np.int64)
    kernels.viterbi(chain.unary, chain.transitions.T.copy(), chain.offsets, path)
    return chain.by_position(path, IGNORE_INDEX)


@_quietly
def nbest(scores: Scores, mask: Tensor, n: int) -> NBest:
    """Return paths (batch, n, length) and their log-probabilities (batch, n)."""
    chain = _Packed(scores, mask)
    tokens, size = chain.unary.shape
    best, heads = np.empty((2, size, n)), np.empty(size, np.int64)
    pointers = np.empty((chain.lengths.max(initial=0) + 1, size, n), np.int64)
    paths, totals = np.full((n, tokens), IGNORE_INDEX, np.int64), np.full((len(chain.lengths), n), -np.inf)
    kernels.list_viterbi(chain.unary, chain.transitions, chain.offsets, best, pointers, heads, paths, totals)
    log_z = _Lattice(chain).log_z[:, None]
    paths[:, np.isnan(log_z[:, 0]).repeat(chain.lengths)] = IGNORE_INDEX
    only_the_empty_path = np.where(np.arange(n) == 0, 0.0, -np.inf)
    return NBest(
        chain.by_position(paths.T, IGNORE_INDEX).transpose(1, 2).contiguous(),
        chain.by_sequence(np.where(log_z == -np.inf, -np.inf, totals - log_z), only_the_empty_path),
    )
