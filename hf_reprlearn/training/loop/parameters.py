"""Which parameters get which learning rate and weight decay."""

from collections.abc import Callable
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.training.start.label_scale import output_parameters


def parameter_groups(
    model: PreTrainedModel, head_learning_rate: float | None = None, weight_decay: float = 0.0
) -> list[dict[str, Any]]:
    """Group the trainable parameters for a torch optimizer. Biases and the gains of norms do not decay.

    The head is everything outside the encoder. It needs a rate of its own over a pretrained encoder, at whose rate a
    CRF's transition scores would hardly move.

    Args:
        model: The model.
        head_learning_rate: The head's learning rate. By default the optimizer's.
        weight_decay: The weight decay of the parameters that have two or more dimensions.

    Returns:
        The groups, to pass to an optimizer in place of `model.parameters()`.
    """
    encoder = set(model.base_model.parameters())
    groups = []
    for in_encoder in (True, False):
        for decays in (True, False):
            parameters = [
                parameter
                for parameter in model.parameters()
                if parameter.requires_grad and (parameter in encoder, parameter.ndim > 1) == (in_encoder, decays)
            ]
            rate = {} if in_encoder or head_learning_rate is None else {"lr": head_learning_rate}
            if parameters:
                groups.append({"params": parameters, "weight_decay": weight_decay if decays else 0.0, **rate})
    return groups


def with_faster_output(
    groups: list[dict[str, Any]], model: PreTrainedModel, learning_rate: float, factor: float
) -> list[dict[str, Any]]:
    """Give the output layer groups of its own, at `factor` times the rate. Its weight decay per step is unchanged."""
    return _set_apart(
        groups,
        set(output_parameters(model)),
        lambda group: {"lr": group.get("lr", learning_rate) * factor, "weight_decay": group["weight_decay"] / factor},
    )


def with_embedding_rate(groups: list[dict[str, Any]], model: PreTrainedModel, rate: float) -> list[dict[str, Any]]:
    """Give the input embeddings a group of their own, at this rate."""
    try:
        table = model.get_input_embeddings()
    except NotImplementedError:
        raise UserError("This model has no word vectors. Leave out embedding_learning_rate.") from None
    return _set_apart(groups, set(table.parameters()), lambda group: {"lr": rate})


def _set_apart(
    groups: list[dict[str, Any]], chosen: set[nn.Parameter], settings: Callable[[dict[str, Any]], dict[str, Any]]
) -> list[dict[str, Any]]:
    """Move the chosen parameters of each group into a new one, which has these settings in place of the group's."""
    parts = []
    for group in groups:
        parts.append(group | {"params": [weights for weights in group["params"] if weights not in chosen]})
        parts.append(
            group | settings(group) | {"params": [weights for weights in group["params"] if weights in chosen]}
        )
    return [group for group in parts if group["params"]]
