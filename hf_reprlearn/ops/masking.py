"""The real tokens and the labels of a padded batch. A mask is `(batch, length)`, boolean, and true on real tokens."""

import torch
from torch import Tensor
from torch.nn import functional

from hf_reprlearn.ops.chain import IGNORE_INDEX


def token_mask(input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
    """Return a tokenizer's mask as booleans. Without one, every token is real."""
    return torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """A softmax over the last dimension's real places. It is all zeros where there are none."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


def up_to_last(mask: Tensor) -> Tensor:
    """Mark each row's last real token, and everything before it."""
    return mask.flip(1).cumsum(1).flip(1) > 0


def left_align(mask: Tensor) -> Tensor:
    """Return the order, `(batch, length)`, that puts each row's real tokens first and keeps them in sequence."""
    return torch.argsort(~mask, dim=1, stable=True)


def right_to_left(mask: Tensor) -> Tensor:
    """Return the order that puts each row's real tokens first, last token foremost."""
    return mask.size(1) - 1 - left_align(mask.flip(1))


def invert(order: Tensor) -> Tensor:
    """Return the order that undoes `order`."""
    positions = torch.arange(order.size(1), device=order.device).expand_as(order)
    return torch.empty_like(order).scatter_(1, order, positions)


def reorder(values: Tensor, order: Tensor) -> Tensor:
    """Return `values[row, order[row, position]]` for `(batch, length, ...)` values.

    Copying whole vectors with `index_select` is several times faster than `gather`, which indexes every number.
    """
    row_starts = torch.arange(order.size(0), device=order.device)[:, None] * values.size(1)
    return values.flatten(0, 1).index_select(0, (order + row_starts).flatten()).view(*order.shape, *values.shape[2:])


def word_starts(word_ids: Tensor) -> Tensor:
    """Mark the first token of every word. `word_ids` is `(batch, length)`, and negative outside words."""
    return (word_ids >= 0) & (word_ids != functional.pad(word_ids, (1, 0), value=-1)[:, :-1])


def label_count(labels: Tensor, count: Tensor | float | None = None) -> Tensor:
    """Return the divisor of a summed loss: a whole step's `count`, or else the labels that are not -100. Never 0."""
    if isinstance(count, int | float):
        count = torch.full((), count, device=labels.device)  # The host would wait for a copy.
    total = (labels != IGNORE_INDEX).sum() if count is None else torch.as_tensor(count, device=labels.device)
    return total.clamp(min=1)


def own_labels(ids: Tensor, attention_mask: Tensor | None, start_id: int | None, end_id: int) -> Tensor:
    """Return the labels by which texts reconstruct themselves: the tokens between any start and end, and the end."""
    kept = (ids != end_id) & (ids != (end_id if start_id is None else start_id))
    kept = kept if attention_mask is None else kept & attention_mask.bool()
    lengths, order = kept.sum(1, keepdim=True), left_align(kept)
    labels = functional.pad(reorder(ids.masked_fill(~kept, IGNORE_INDEX), order), (0, 1), value=IGNORE_INDEX)
    return labels.scatter(1, lengths, end_id)[:, : int(lengths.max()) + 1]
