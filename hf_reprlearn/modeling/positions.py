"""How many tokens a model, ours or stock, can read at once."""

from typing import Any

from torch import nn
from transformers import PreTrainedConfig


def has_window(config: PreTrainedConfig) -> bool:
    """Return whether a model needs a long text in windows. Every stock model does."""
    return getattr(config, "has_window", True)


def usable_positions(model: Any) -> int | None:
    """Return the most tokens that a model has positions for, or None if it has no such limit.

    A table of positions that has a row for padding, as RoBERTa's and MPNet's have, counts from the row after that one.
    A model that adds rows for its offset, as BART does, has as many positions as its config says.
    """
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    if positions <= 0:
        return None
    tables = (module for name, module in model.named_modules() if name.endswith("position_embeddings"))
    return positions - max((_offset(table, positions) for table in tables), default=0)


def _offset(table: nn.Module, positions: int) -> int:
    padding, weight = getattr(table, "padding_idx", None), getattr(table, "weight", ())
    return padding + 1 if isinstance(padding, int) and len(weight) == positions else 0


def fit_window(tokenizer: Any, model: Any) -> None:
    """Shorten a tokenizer's `model_max_length` to the positions of the model that it is to feed."""
    if (positions := usable_positions(model)) and positions < tokenizer.model_max_length:
        tokenizer.model_max_length = positions
