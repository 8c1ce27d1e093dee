"""Finding where the best of many scores are, without sorting them all."""

import torch
from torch import Tensor

_GROUP = 16


def shortlist(scores: Tensor, count: int) -> Tensor:
    """Return for `(rows, columns)` scores some distinct columns of each row, among which are its `count` best.

    Columns are dealt into groups. The best scores lie in the `count` groups whose maxima are highest, and on a CPU
    maxima take a small part of the time of `topk`.
    """
    rows, columns = scores.shape
    groups, every = columns // _GROUP, torch.arange(columns, device=scores.device)
    if groups <= count:
        return every.expand(rows, -1)
    dealt = groups * _GROUP
    best = scores[:, :dealt].unflatten(1, (_GROUP, groups)).amax(1).topk(count, sorted=False).indices
    return torch.cat([(best[:, :, None] + every[:dealt:groups]).flatten(1), every[dealt:].expand(rows, -1)], dim=1)
