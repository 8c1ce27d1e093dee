"""The recursions of `stepwise`, which documents them, in a number of operations that is logarithmic in the length.

Each step of a recursion multiplies its state by a matrix, under some meaning of sum and product. Such products are
associative, so neighbouring steps can be joined in pairs, all at once, then the pairs in pairs, and so on: a parallel
prefix scan. A masked position's matrix is the identity.

Joining two steps takes tags^3 numbers, where a step of the loop takes tags^2. So the positions are scanned in blocks
that fit in `MAX_NUMBERS`, one block after another.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from hf_reprlearn.ops.chain.stepwise import given_next, less_top

MAX_NUMBERS = 2**24
"""The size of the largest product: 134 MB in float64."""

MIN_BLOCK = 64
"""With shorter blocks, a position has so much arithmetic that saving the loop's few launches is unlikely to pay."""


def block_length(batch_size: int, num_tags: int) -> int:
    """Return how many positions are scanned at once. The first round joins them in half as many pairs."""
    return 2 * MAX_NUMBERS // (max(batch_size, 1) * (num_tags + 1) ** 3)  # `pass_back` adds a state.


def is_worthwhile(unary: Tensor) -> bool:
    """Whether to prefer the scan to the loop. A CPU's arithmetic is far dearer, so it allows an eighth as much."""
    return block_length(len(unary), unary.shape[2]) >= MIN_BLOCK * (8 if unary.is_cpu else 1)


def arriving(unary: Tensor, transitions: Tensor, mask: Tensor) -> Tensor:
    return torch.cat([states for _, states in _forward(unary, transitions, mask, torch.logsumexp)], dim=1)


def pass_back(alpha: Tensor, transitions: Tensor, mask: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
    """A step is `following @ given_next.T + sources`. One more state, which is always 1, makes that a product."""
    identity = torch.eye(len(transitions) + 1, dtype=alpha.dtype, device=alpha.device)
    alpha, mask, sources = alpha.flip(1), mask.flip(1), sources.flip(1)
    state, totals, counts = identity[-1:].expand(len(mask), 1, 1, -1), [], torch.zeros_like(transitions)
    for block in _blocks(alpha):
        shares = given_next(alpha[:, block], transitions)  # (batch, block, from, to)
        steps = identity.repeat(*shares.shape[:2], 1, 1)
        steps[..., :-1, :-1], steps[..., -1, :-1] = shares.mT, sources[:, block]
        states = _scan(state, steps.where(mask[:, block, None, None], identity), _product)
        counts = counts + (shares * states[:, :-1, :, :-1]).sum((0, 1))
        totals.append(states[:, 1:, 0, :-1])
        state = states[:, -1:]
    return torch.cat(totals, dim=1).flip(1), counts


def viterbi(unary: Tensor, transitions: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    bests = [states + unary[:, block] for block, states in _forward(unary, transitions, mask, torch.amax)]
    return torch.cat(bests, dim=1), torch.cat([(best[..., None] + transitions).argmax(2) for best in bests], dim=1)


def trace_back(last: Tensor, pointers: Tensor) -> Tensor:
    """Two tables of pointers are joined by looking one up in the other, which takes no room, so there are no blocks."""
    return _scan(last[:, None], pointers.flip(1), lambda first, second: second.gather(2, first))[:, 1:].flip(1)


def _scan(state: Tensor, steps: Tensor, join: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Return `state` (batch, 1, ...) and what it is after each of `steps` (batch, n, ...), as (batch, n + 1, ...).

    `join(a, b)` is a followed by the step b, where a is a state or a step. The states after an even number of steps
    come from a scan of the joined pairs, and each of the others is one step further on.
    """
    count = steps.shape[1]
    even = state if count == 1 else _scan(state, join(steps[:, :-1:2], steps[:, 1::2]), join)
    states = state.new_empty(len(state), count + 1, *state.shape[2:])
    states[:, ::2], states[:, 1::2] = even, join(even[:, : (count + 1) // 2], steps[:, ::2])
    return states


def _blocks(scores: Tensor) -> list[slice]:
    batch_size, length, num_tags = scores.shape
    size = block_length(batch_size, num_tags)
    return [slice(start, start + size) for start in range(0, length, size)]


def _forward(
    unary: Tensor, transitions: Tensor, mask: Tensor, total: Callable[..., Tensor]
) -> Iterator[tuple[slice, Tensor]]:
    """Yield each block with its part of `arriving`, in which `total` adds up the prefixes or takes the best."""
    identity = torch.full_like(transitions, -math.inf).fill_diagonal_(0)
    state = torch.zeros_like(unary[:, :1, None])  # (batch, 1, 1, tags): a matrix of one row
    for block in _blocks(unary):
        steps = (unary[:, block, :, None] + transitions).where(mask[:, block, None, None], identity)
        states = _scan(state, steps, partial(_log_product, total=total))
        yield block, states[:, :-1, 0]
        state = states[:, -1:]


def _log_product(first: Tensor, second: Tensor, total: Callable[..., Tensor]) -> Tensor:
    """The product of matrices of logs, up to a constant. A `matmul` of their exponentials would underflow."""
    return less_top(total(first[..., None] + second[..., None, :, :], -2), (-2, -1))


def _product(first: Tensor, second: Tensor) -> Tensor:
    """`matmul`, but safe from autocast, which would round float32."""
    return (first[..., None] * second[..., None, :, :]).sum(-2)
