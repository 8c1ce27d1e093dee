"""The chain on CPU tensors: gather the real tokens, run the numba `kernels` in float64, and scatter the results back.

Arguments are those of `inference`, already checked, with a boolean mask.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hf_reprlearn.ops.chain import kernels
from hf_reprlearn.ops.chain.scores import IGNORE_INDEX, UNKNOWN_INDEX, NBest, Scores

# NaN and infinite scores have defined results here, so numpy has nothing to warn about.
_quietly = np.errstate(invalid="ignore", over="ignore")


def _array(scores: Tensor) -> np.ndarray:
    scores = scores.detach()
    return (scores if scores.dtype == torch.float64 else scores.float()).numpy()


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
        self.transitions = _array(scores.transitions).astype(np.float64, order="C")
        emissions = _array(scores.emissions).reshape(batch * length, len(self.transitions))
        self.precision = emissions.dtype
        self.unary = emissions.take(self.positions, axis=0).astype(np.float64, copy=False)  # (tokens, tags)
        self.unary[self.first] += _array(scores.start)
        self.unary[self.last] += _array(scores.end)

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


class _LogLikelihood(torch.autograd.Function):
    """log Z of the paths that agree with the tags, less log Z of all. Its gradient is observed less expected counts."""

    @staticmethod
    @_quietly
    def forward(ctx: Any, tags: Tensor, mask: Tensor, *scores: Tensor) -> Tensor:
        chain = _Packed(Scores(*scores), mask)
        known = tags.numpy().take(chain.positions)
        ctx.agreeing = _Lattice(chain, known) if UNKNOWN_INDEX in known else _Path(chain, known)
        ctx.everything = _Lattice(chain)
        ctx.impossible = (ctx.agreeing.log_z == -np.inf) & ~np.isnan(ctx.everything.log_z)
        difference = np.minimum(ctx.agreeing.log_z - ctx.everything.log_z, 0)  # Rounding can push it above zero.
        return chain.by_sequence(np.where(ctx.impossible, -np.inf, difference))

    @staticmethod
    @once_differentiable
    @_quietly
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        chain = ctx.everything.chain
        weights = np.where(ctx.impossible, 0.0, output_gradient.numpy()[chain.nonempty])
        unary, transitions = np.zeros_like(chain.unary), np.zeros_like(chain.transitions)
        ctx.agreeing.add_expectations(weights, unary, transitions)
        ctx.everything.add_expectations(-weights, unary, transitions)
        parameters = transitions, unary[chain.first].sum(0), unary[chain.last].sum(0)
        return (
            None,
            None,
            chain.by_position(unary.astype(chain.precision, copy=False)),
            *map(torch.from_numpy, parameters),
        )


def log_likelihood(scores: Scores, tags: Tensor, mask: Tensor) -> Tensor:
    """Return (batch,)."""
    return _LogLikelihood.apply(tags, mask, *scores)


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
