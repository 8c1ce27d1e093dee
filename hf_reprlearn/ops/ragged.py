"""Summing rows of a sparse matrix without spreading it out, in operators that ONNX has too."""

from typing import Any

import torch
from torch import Tensor


def sum_sparse_rows(first: Tensor, counts: Tensor, columns: Tensor, values: Tensor, width: int) -> Tensor:
    """Add up some rows of a matrix whose entries are stored row after row.

    Args:
        first: Where each row's entries begin, `(..., rows)`.
        counts: How many it has, `(..., rows)`. A row may have none.
        columns: The column of each entry, `(entries,)`.
        values: Its value, `(entries,)`.
        width: The columns of the matrix.

    Returns:
        The sums, `(..., width)`.
    """
    shape, first, counts = first.shape, first.flatten(), counts.flatten()
    ends = counts.cumsum(0)
    total: Any = counts.sum().item()
    steps = torch.arange(total, device=first.device)
    rows = ends.new_zeros(total + 1).scatter_add(0, ends, torch.ones_like(ends)).cumsum(0)[steps]  # of each entry read
    places = steps + (first - ends + counts)[rows]
    sums = values.new_zeros(first.size(0) // shape[-1] * width)
    sums = sums.scatter_add(0, rows // shape[-1] * width + columns[places], values.index_select(0, places))
    return sums.view(*shape[:-1], width)
