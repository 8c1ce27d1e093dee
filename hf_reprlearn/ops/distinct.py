"""Finding the distinct rows of a matrix of small integers."""

import torch
from torch import Tensor

_BITS = 9
_COLUMNS_AT_ONCE = 4


def distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct rows and the place of each row among them, for `(count, width)` integers in 0..511.

    The result is that of `torch.unique(rows, dim=0, return_inverse=True)`, which compares rows one at a time on a CPU.
    Here a few columns at a time are packed into one number behind the row's rank so far, and the numbers are ranked.
    """
    ranks = rows.new_zeros(rows.size(0))
    place_values = 2 ** (_BITS * torch.arange(_COLUMNS_AT_ONCE, -1, -1, device=rows.device))
    for columns in rows.split(_COLUMNS_AT_ONCE, dim=1):
        ranks = _ranks(ranks * place_values[0] + (columns * place_values[1 : 1 + columns.size(1)]).sum(1))
    count = int(ranks.max()) + 1 if len(rows) else 0
    examples = ranks.new_empty(count).scatter_(0, ranks, torch.arange(rows.size(0), device=rows.device))
    return rows[examples], ranks


def _ranks(keys: Tensor) -> Tensor:
    """Number the distinct keys in ascending order. `torch.unique` would wait for a GPU to count them."""
    if keys.is_cpu:
        return torch.unique(keys, return_inverse=True)[1]
    ordered, order = keys.sort()
    return torch.empty_like(keys).scatter_(0, order, (ordered.diff(prepend=ordered[:1]) != 0).cumsum(0))
