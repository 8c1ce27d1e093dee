"""Which parameters get which learning rate and weight decay."""

from typing import Any

from transformers import PreTrainedModel

from hf_reprlearn.training.start.label_scale import output_parameters


def parameter_groups(
    model: PreTrainedModel, head_learning_rate: float | None = None, weight_decay: float = 0.0
) -> list[dict[str, Any]]:
    """Group the trainable parameters for a torch optimizer. Biases and the gains of norms do not decay.

    The head is everything outside the encoder. It needs a rate of its own over a pretrained encoder, at whose rate a
    CRF's transition scores would hardly move.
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
    output, parts = set(output_parameters(model)), []
    for group in groups:
        faster = {"lr": group.get("lr", learning_rate) * factor, "weight_decay": group["weight_decay"] / factor}
        parts.append(group | {"params": [weights for weights in group["params"] if weights not in output]})
        parts.append(group | faster | {"params": [weights for weights in group["params"] if weights in output]})
    return [group for group in parts if group["params"]]
