"""Finding the texts of a flattened batch, and reading each of them alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.nn.decoding import Decoded
from hf_reprlearn.ops.flattening import Texts, previous_real, texts_from_starts
from hf_reprlearn.ops.masking import token_mask

_BOUNDARY_KEYWORDS = ("seq_idx", "cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k")


def for_each_token(name: str, values: Tensor | None, tokens: Tensor) -> Tensor | None:
    """Return an argument in the `(batch, length)` of `tokens`. One row may stand for all, as in stock models."""
    if values is None:
        return None
    if values.ndim not in (1, 2) or values.size(-1) != tokens.size(1):
        raise UserError(f"{name} has the shape {tuple(values.shape)}, and the tokens {tuple(tokens.shape)}.")
    return values if values.ndim == 2 and values.size(0) == tokens.size(0) else values.expand_as(tokens)


def find_texts(
    tokens: Tensor, attention_mask: Tensor | None, position_ids: Tensor | None, kwargs: dict[str, Any]
) -> Texts | None:
    """Return the texts of a flattened batch, or None if every row is one text.

    A text begins where the position does not rise, where `seq_idx` changes, and at each of `cu_seq_lens_q`.

    Args:
        tokens: Any `(batch, length)` tensor of the batch.
        attention_mask: `(batch, length)`, or None.
        position_ids: `(batch, length)`, or None.
        kwargs: The further arguments of `forward`. Those of `DataCollatorWithFlattening` are taken out.
    """
    numbers, of_queries, of_keys, *_ = (kwargs.pop(name, None) for name in _BOUNDARY_KEYWORDS)
    offsets = [each for each in (of_queries, of_keys) if each is not None]
    if position_ids is None and numbers is None and not offsets:
        return None
    mask = token_mask(tokens, attention_mask)
    starts = torch.zeros(mask.numel() + 1, dtype=torch.bool, device=mask.device)
    for each in offsets:
        starts = starts.index_fill(0, each.long(), True)
    starts = starts[:-1].view_as(mask)
    if (positions := for_each_token("position_ids", position_ids, tokens)) is not None:
        starts = starts | (positions <= previous_real(positions, mask))
    if (numbers := for_each_token("seq_idx", numbers, tokens)) is not None:
        starts = starts | (numbers != previous_real(numbers, mask))
    return texts_from_starts(starts, mask)


def read_texts(
    read: Callable[..., Decoded],
    texts: Texts | None,
    mask: Tensor | None,
    position_ids: Tensor | None,
    **inputs: Tensor | None,
) -> Decoded:
    """Call `read` with these keywords and a row for each text, and return its result in the shape of the batch."""
    if texts is None:
        return read(mask=mask, position_ids=position_ids, **inputs)
    positions = (texts.mask.cumsum(1) - 1) if position_ids is None else texts.split(position_ids)
    rows = {name: None if values is None else texts.split(values) for name, values in inputs.items()}
    result = read(mask=texts.mask, position_ids=positions, **rows)
    hidden_states, attentions = map(texts.join, result.hidden_states), map(texts.join_weights, result.attentions)
    return Decoded(texts.join(result.states), None, list(hidden_states), list(attentions), [])
