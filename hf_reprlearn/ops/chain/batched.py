"""The chain in torch operations, for any device: a loop over positions, in log space, on the whole batch at once.

Arguments are those of `inference`, already checked, with a boolean mask and at least one position. No value is read
back from the device. At a masked position a row's state is carried over unchanged, which closes any gap.

The arithmetic is float64 wherever the device has it: these steps are so small that launching them is the main cost.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hf_reprlearn.ops.chain.scores import IGNORE_INDEX, UNKNOWN_INDEX, NBest, Scores


def _ends(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Mark the first and the last real position of each row, both as (batch, length)."""
    count = mask.cumsum(1)
    return mask & (count == 1), mask & (count == count[:, -1:])


def _potentials(scores: Scores, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the emissions with the start and end scores added in and zeros where masked, and the transitions."""
    dtype = torch.float32 if mask.device.type == "mps" else torch.float64
    emissions, transitions, start, end = (tensor.to(dtype) for tensor in scores)
    first, last = _ends(mask)
    unary = emissions.where(mask[..., None], 0) + start.where(first[..., None], 0) + end.where(last[..., None], 0)
    return unary, transitions


def _top(scores: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """Return a maximum that is safe to subtract, since it is never -inf."""
    return scores.amax(dim, keepdim=True).clamp(min=torch.finfo(scores.dtype).min)


def _forward(unary: Tensor, transitions: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return log alpha (batch, length, tags), less its maximum at each position and -inf where masked, and log Z."""
    alpha, shifts = torch.empty_like(unary), torch.empty_like(unary[..., :1])
    incoming = torch.zeros_like(unary[:, 0])
    for t in range(mask.shape[1]):
        here = incoming + unary[:, t]
        shifts[:, t] = shift = _top(here, 1)
        alpha[:, t] = here = here - shift
        incoming = (here[:, :, None] + transitions).logsumexp(1).where(mask[:, t, None], incoming)
    log_z = shifts[..., 0].where(mask, 0).sum(1) + alpha.logsumexp(2).where(_ends(mask)[1], 0).sum(1)
    return alpha.where(mask[..., None], -math.inf), log_z


def _expectations(alpha: Tensor, transitions: Tensor, mask: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gradient of `weights @ log Z`: marginals (batch, length, tags) and transition counts (from, to).

    Given the next tag, the tag here is distributed as softmax(alpha + transitions), so marginals are passed back from
    the last position and no beta is needed.
    """
    closing = _ends(mask)[1] & ~alpha.isneginf().all(2)
    result = (alpha.softmax(2) * weights[:, None, None]).where(closing[..., None], 0)
    following, counts = torch.zeros_like(alpha[:, 0]), torch.zeros_like(transitions)
    for t in reversed(range(mask.shape[1])):
        # The softmax is NaN for a next tag that nothing leads to, and at masked positions.
        pairs = (alpha[:, t, :, None] + transitions).softmax(1).nan_to_num(0) * following[:, None]  # (batch, from, to)
        counts += pairs.sum(0)
        result[:, t] += pairs.sum(2)
        following = result[:, t].where(mask[:, t, None], following)
    return result.where(mask[..., None], 0), counts


class _LogPartition(torch.autograd.Function):
    """log Z, keeping (batch, length, tags) for the backward pass where autograd would keep a factor of `tags` more."""

    @staticmethod
    def forward(ctx: Any, unary: Tensor, transitions: Tensor, mask: Tensor) -> Tensor:
        alpha, log_z = _forward(unary, transitions, mask)
        ctx.save_for_backward(alpha, transitions, mask)
        return log_z

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        alpha, transitions, mask = ctx.saved_tensors
        return *_expectations(alpha, transitions, mask, output_gradient), None


def log_likelihood(scores: Scores, tags: Tensor, mask: Tensor) -> Tensor:
    """Return (batch,): log Z of the paths that agree with the tags, less log Z of all. Both run as one batch."""
    unary, transitions = _potentials(scores, mask)
    tags = tags.where(mask, UNKNOWN_INDEX)[..., None]
    agrees = (tags == UNKNOWN_INDEX) | (tags == torch.arange(len(transitions), device=tags.device))
    both = torch.cat([unary.where(agrees, -math.inf), unary])  # (2 * batch, length, tags)
    agreeing, everything = _LogPartition.apply(both, transitions, mask.repeat(2, 1)).view(2, len(mask))
    difference = agreeing - everything
    difference = difference - difference.detach().clamp(min=0)  # Rounding can push it above zero.
    return difference.masked_fill(agreeing.isneginf() & ~everything.isnan(), -math.inf)


def marginals(scores: Scores, mask: Tensor) -> Tensor:
    """Return (batch, length, tags)."""
    unary, transitions = _potentials(scores, mask)
    alpha, log_z = _forward(unary, transitions, mask)
    return _expectations(alpha, transitions, mask, torch.ones_like(log_z))[0]


def decode(scores: Scores, mask: Tensor) -> Tensor:
    """Return (batch, length). Ties go to the lower tag."""
    unary, transitions = _potentials(scores, mask)
    incoming = best = torch.zeros_like(unary[:, 0])
    pointers = []
    for t in range(mask.shape[1]):
        here = incoming + unary[:, t]
        best = (here - _top(here, 1)).where(mask[:, t, None], best)
        onward, pointer = (best[:, :, None] + transitions).max(1)  # (batch, to)
        incoming = onward.where(mask[:, t, None], incoming)
        pointers.append(pointer)
    return _trace_back(best.argmax(1, keepdim=True), pointers, mask)[:, 0].where(mask, IGNORE_INDEX)


def nbest(scores: Scores, mask: Tensor, n: int) -> NBest:
    """Return paths (batch, n, length) and their log-probabilities (batch, n). A state is `tag * n + rank`."""
    unary, transitions = _potentials(scores, mask)
    leaving = transitions.repeat_interleave(n, dim=0).T  # (to, states)
    best = unary.new_full((len(mask), len(transitions), n), -math.inf)
    incoming = best.clone()
    incoming[:, :, 0] = best[:, 0, 0] = 0  # An empty row keeps this `best`, so it has exactly one path.
    pointers = []
    for t in range(mask.shape[1]):
        best = (incoming + unary[:, t, :, None]).where(mask[:, t, None, None], best)
        # A stable sort, unlike topk, breaks ties as `decode` does.
        onward, pointer = (best.flatten(1)[:, None] + leaving).sort(dim=2, descending=True, stable=True)
        incoming = onward[..., :n].where(mask[:, t, None, None], incoming)
        pointers.append(pointer[..., :n].flatten(1).clone())  # (batch, states); a view would keep the whole sort
    totals, states = (part[:, :n] for part in best.flatten(1).sort(dim=1, descending=True, stable=True))
    log_z = _forward(unary, transitions, mask)[1][:, None]
    log_probabilities = (totals - log_z).masked_fill(log_z.isneginf(), -math.inf)
    real = (log_probabilities > -math.inf)[..., None] & mask[:, None]
    return NBest((_trace_back(states, pointers, mask) // n).where(real, IGNORE_INDEX), log_probabilities)


def _trace_back(states: Tensor, pointers: list[Tensor], mask: Tensor) -> Tensor:
    """Follow last states (batch, n) back to (batch, n, length). `pointers[t]` maps a next state to the state at t."""
    followed = mask & ~_ends(mask)[1]
    path = []
    for t in reversed(range(mask.shape[1])):
        states = pointers[t].gather(1, states).where(followed[:, t, None], states)
        path.append(states)
    return torch.stack(path[::-1], dim=2)
