"""Splitting the stock encoding of a pair into its two texts."""

import torch
from torch import Tensor

from hf_reprlearn.ops.masking import left_align, reorder
from hf_reprlearn.ops.tracing import is_exporting


def pair_masks(
    input_ids: Tensor, mask: Tensor, sep_id: int | None, cls_id: int | None = None, token_type_ids: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Mark the tokens that each text would have if it were encoded alone. All tensors are `(batch, length)`.

    The second text starts where `token_type_ids` say, or else after the first separator. An opening `cls_id` and a
    closing separator belong to both texts, and the separators between them to neither.
    """
    separators, place = mask & (input_ids == (-1 if sep_id is None else sep_id)), mask.cumsum(1)
    opening = mask & (place == 1) & (input_ids == (-1 if cls_id is None else cls_id))
    closing = separators & (place == place[:, -1:]) & (separators.cumsum(1) > 1)
    later = separators.cumsum(1) > 0
    if token_type_ids is not None:
        typed = mask & (token_type_ids > 0)
        later = torch.where(typed.any(1, keepdim=True), typed, later)
    words = mask & ~separators
    return (words & ~later) | closing, (words & later) | opening | closing


def stack_texts(inputs: dict[str, Tensor], first: Tensor, second: Tensor) -> dict[str, Tensor]:
    """Return `(2 * batch, longest text, ...)` inputs: every first text, and then every second one."""
    mask = torch.cat([first, second])
    order = left_align(mask) if is_exporting() else left_align(mask)[:, : max(int(mask.sum(1).max()), 1)]
    stacked = {name: reorder(torch.cat([values, values]), order) for name, values in inputs.items()}
    return stacked | {"attention_mask": reorder(mask, order).long()}
