"""The best tag sequence in which some tags come at most once."""

import heapq
import math
from collections.abc import Sequence
from itertools import count

import torch
from torch import Tensor

from hf_reprlearn.nn.crf import CRF

_MOST_SPLITS = 50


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
    result is exact, unless that takes over 50 splits. From then on the better half of each split is followed.
    """
    frontier: list[tuple[float, int, Tensor, Tensor]] = []
    tie_breaks = count()

    def push(allowed: Tensor) -> None:
        tags = crf.decode(allowed)
        heapq.heappush(frontier, (-crf.log_likelihood(emissions, tags).item(), next(tie_breaks), allowed, tags[0]))

    push(emissions)
    for splits in count():
        _, _, allowed, tags = heapq.heappop(frontier)
        if (tag := next((tag for tag in unique if (tags == tag).sum() > 1), None)) is None:
            break
        if splits >= _MOST_SPLITS:
            frontier.clear()
        is_first = torch.arange(len(tags), device=tags.device) == (tags == tag).int().argmax()
        for barred in (is_first, ~is_first):
            half = allowed.clone()
            half[0, barred, tag] = -math.inf
            push(half)
    return tags
