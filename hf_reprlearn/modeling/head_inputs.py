"""What every head checks and finds out about its batch."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.embedder import given_tokens
from hf_reprlearn.modeling.flattening import find_texts
from hf_reprlearn.ops.masking import token_mask

# The beginnings of the names under which stock encoders take images, entities and the states of another text.
_OF_OTHER_SEQUENCES = ("pixel_", "image", "visual_", "entity_", "encoder_")


def real_tokens(input_ids: Tensor | None, inputs_embeds: Tensor | None, attention_mask: Tensor | None) -> Tensor:
    """Return the boolean mask of a batch that is given as ids or as their vectors."""
    return token_mask(given_tokens(input_ids, inputs_embeds), attention_mask)


def take_per_token(inputs: dict[str, Any], shape: torch.Size) -> dict[str, Tensor]:
    """Remove and return the inputs, such as `bbox`, that have a value for each token of a batch of this shape."""
    if (positions := inputs.get("position_ids")) is not None and positions.ndim <= len(shape):
        inputs["position_ids"] = positions.expand(shape)
    names = [
        name
        for name, values in inputs.items()
        if isinstance(values, Tensor) and values.shape[: len(shape)] == shape
        if not name.startswith(_OF_OTHER_SEQUENCES)
    ]
    return {name: inputs.pop(name) for name in names}


def refuse_flattened(model: object, mask: Tensor, inputs: Mapping[str, Any]) -> None:
    """Refuse a row that holds several texts, for a model whose chain, pooling or attention would run across them."""
    if find_texts(mask, mask, inputs.get("position_ids"), dict(inputs)) is not None:
        raise UserError(
            f"A row of this batch holds several texts, and {type(model).__name__} would read them as one. Give each "
            "text a row with rising `position_ids`: use a collator that pads, in place of DataCollatorWithFlattening."
        )


def refuse_withheld_labels(model: object, labels: Tensor | None, count: Tensor | int | None, lost: str | None) -> None:
    """Stop a `Trainer` that makes its own loss of the logits, if that loses a part of the model's.

    Such a `Trainer` passes the `count` of the labels, as `num_items_in_batch`, but not the labels.

    Args:
        model: The model, which the message names.
        labels: Its labels.
        count: Its `num_items_in_batch`.
        lost: What such a loss would lack, or None if nothing.
    """
    if lost is not None and labels is None and count is not None:
        raise UserError(
            f"With `label_smoothing_factor` or `compute_loss_func`, the Trainer keeps the labels from "
            f"{type(model).__name__}, and its loss would lack {lost}. Leave both out. To change the loss, override "
            "`Trainer.compute_loss`, and pass the model its labels."
        )


def penalty_of(model: Any) -> str | None:
    """Describe the L2 penalty in a model's loss for `refuse_withheld_labels`, if there is one."""
    owners = (model.config, getattr(model.base_model, "features", None))
    return "the L2 penalty, which is not 0" if any(getattr(owner, "l2_penalty", 0) for owner in owners) else None
