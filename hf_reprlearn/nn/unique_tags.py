"""The best tag sequence in which some tags come at most once."""

import heapq
import math
from collections.abc import Sequence
from itertools import count

import torch
from torch import Tensor

from hf_reprlearn.nn.crf import CRF

_MOST_SPLITS = 50


@torch.no_grad()
def decode_unique(crf: CRF, emissions: Tensor, mask: Tensor, unique: Sequence[int]) -> Tensor:
    """Like `crf.decode`, but no row has any of the `unique` tags twice. Only rows that would are searched further."""
    tags = crf.decode(emissions, mask)
    repeats = (tags[..., None] == tags.new_tensor(list(unique))).sum(1) > 1
    for row in repeats.any(1).nonzero()[:, 0].tolist():
        tags[row, mask[row]] = _search(crf, emissions[row, mask[row]].float()[None], unique)
    return tags


def _search(crf: CRF, emissions: Tensor, unique: Sequence[int]) -> Tensor:
    """Best-first search, with Viterbi's path as the bound, in place of the A* of He et al. 2017, section 2.2.

    A path with a tag at two places is split in two: the tag is barred from the first, or from everywhere else. The
    result is exact, unless that takes over 50 splits. Then `_settle` finishes the best path so far.
    """
    frontier: list[tuple[float, int, Tensor, Tensor]] = []
    tie_breaks = count()

    def push(allowed: Tensor) -> None:
        tags = crf.decode(allowed)[0]
        score = emissions[0].gather(1, tags[:, None]).sum() + crf.transitions[tags[:-1], tags[1:]].sum()
        score = score + crf.start_transitions[tags[0]] + crf.end_transitions[tags[-1]]
        heapq.heappush(frontier, (-score.item(), next(tie_breaks), allowed, tags))

    push(emissions)
    for _ in range(_MOST_SPLITS):
        _, _, allowed, tags = heapq.heappop(frontier)
        if (tag := _repeated(tags, unique)) is None:
            return tags
        is_first = torch.arange(len(tags), device=tags.device) == (tags == tag).int().argmax()
        for barred in (is_first, ~is_first):
            half = allowed.clone()
            half[0, barred, tag] = -math.inf
            push(half)
    return _settle(crf, *frontier[0][2:], unique)


def _settle(crf: CRF, allowed: Tensor, tags: Tensor, unique: Sequence[int]) -> Tensor:
    """Leave each repeated tag only the place where it scores best. That takes one Viterbi pass for each."""
    while (tag := _repeated(tags, unique)) is not None:
        best = allowed[0, :, tag].masked_fill(tags != tag, -math.inf).argmax()
        allowed = allowed.clone()
        allowed[0, torch.arange(len(tags), device=tags.device) != best, tag] = -math.inf
        tags = crf.decode(allowed)[0]
    return tags


def _repeated(tags: Tensor, unique: Sequence[int]) -> int | None:
    return next((tag for tag in unique if (tags == tag).sum() > 1), None)
