"""The recursions of `batched` as loops over positions, on the whole batch at once. `scan` has the same functions.

`unary` (batch, length, tags) holds the emissions with the start and end scores added in, and zeros where masked. At a
masked position a row's state is carried over unchanged, which closes any gap, and what is returned there means nothing.
"""

import torch
from torch import Tensor


def less_top(scores: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """Subtract the maximum, so that scores do not grow with the length. Scores that are all -inf stay so."""
    return scores - scores.amax(dim, keepdim=True).clamp(min=torch.finfo(scores.dtype).min)


def given_next(alpha: Tensor, transitions: Tensor) -> Tensor:
    """Map log alpha (..., tags) to p(this tag | the next tag), as (..., from, to).

    It is zero, where the softmax is NaN, for a next tag that nothing leads to.
    """
    return (alpha[..., None] + transitions).softmax(-2).nan_to_num(0)


def arriving(unary: Tensor, transitions: Tensor, mask: Tensor) -> Tensor:
    """Return (batch, length, tags): the log total of the prefixes that lead to each tag, before its own score.

    Each position's values are right up to a constant, and are zeros at a row's first token.
    """
    state, states = torch.zeros_like(unary[:, 0]), []
    for t in range(mask.shape[1]):
        states.append(state)
        alpha = less_top(state + unary[:, t], 1)
        state = (alpha[:, :, None] + transitions).logsumexp(1).where(mask[:, t, None], state)
    return torch.stack(states, dim=1)


def pass_back(alpha: Tensor, transitions: Tensor, mask: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
    """Run the backward pass of the forward recursion. `sources` is the gradient that reaches log alpha from outside.

    What a tag holds is shared among the tags before it, by `given_next`. Returns what each holds in the end, (batch,
    length, tags), and how much went through each transition, (from, to): the gradients of `unary` and `transitions`.
    """
    totals, following, counts = [], torch.zeros_like(alpha[:, 0]), torch.zeros_like(transitions)
    for t in reversed(range(mask.shape[1])):
        pairs = given_next(alpha[:, t], transitions) * following[:, None]  # (batch, from, to)
        counts = counts + pairs.sum(0)
        following = (sources[:, t] + pairs.sum(2)).where(mask[:, t, None], following)
        totals.append(following)
    return torch.stack(totals[::-1], dim=1), counts


def viterbi(unary: Tensor, transitions: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return, both as (batch, length, tags), the best prefix's score up to a constant, and the pointers.

    `pointers[:, t]` maps the next tag to the best tag at t. Ties go to the lower tag.
    """
    state, bests, pointers = torch.zeros_like(unary[:, 0]), [], []
    for t in range(mask.shape[1]):
        bests.append(best := less_top(state + unary[:, t], 1))
        onward, pointer = (best[:, :, None] + transitions).max(1)  # (batch, to)
        state = onward.where(mask[:, t, None], state)
        pointers.append(pointer)
    return torch.stack(bests, dim=1), torch.stack(pointers, dim=1)


def trace_back(last: Tensor, pointers: Tensor) -> Tensor:
    """Follow `pointers` (batch, length, states) back from the states `last` (batch, n), to give (batch, length, n)."""
    path = [last]
    for t in reversed(range(pointers.shape[1])):
        path.append(pointers[:, t].gather(1, path[-1]))
    return torch.stack(path[:0:-1], dim=1)
