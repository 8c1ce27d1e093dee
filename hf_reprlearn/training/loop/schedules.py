"""Layer-wise rates, the slanted schedule and gradual unfreezing (Howard & Ruder 2018, sections 3.2 and 3.3)."""

from functools import partial
from typing import Any

from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from transformers import PreTrainedModel, TrainerCallback, TrainerState, TrainingArguments

SLANTED = "slanted_triangular"
_LISTS_OF_LAYERS = ("layers", "layer", "h", "block", "blocks")


def encoder_layers(model: PreTrainedModel) -> list[list[nn.Parameter]]:
    """Group the encoder's trainable parameters from the bottom up: the embeddings, and then each layer.

    A layer is an item of a `ModuleList` with a usual name, such as `layers`. A module that follows a layer, such as a
    final norm, counts as part of it.
    """
    groups: list[list[nn.Parameter]] = [[]]

    def visit(module: nn.Module) -> None:
        groups[0 if isinstance(module, nn.Embedding) else -1].extend(module.parameters(recurse=False))
        for name, child in module.named_children():
            if isinstance(child, nn.ModuleList) and name in _LISTS_OF_LAYERS:
                groups.extend(list(layer.parameters()) for layer in child)
            else:
                visit(child)

    visit(model.base_model)
    depths = {weights: depth for depth, group in reversed(list(enumerate(groups))) for weights in group}  # if shared
    own = [
        [weights for weights in dict.fromkeys(group) if weights.requires_grad and depths[weights] == depth]
        for depth, group in enumerate(groups)
    ]
    return [group for group in own if group]


def with_layer_rates(
    groups: list[dict[str, Any]], model: PreTrainedModel, learning_rate: float, decay: float
) -> list[dict[str, Any]]:
    """Split an optimizer's groups, so that each layer below the top learns at `decay` times the rate above (eq. 2)."""
    below = {weights: depth for depth, layer in enumerate(reversed(encoder_layers(model))) for weights in layer}
    return [
        group
        | {"params": [weights for weights in group["params"] if below.get(weights, 0) == depth]}
        | {"lr": group.get("lr", learning_rate) * decay**depth}
        for group in groups
        for depth in sorted({below.get(weights, 0) for weights in group["params"]})
    ]


def slanted_triangular(optimizer: Optimizer, cut: int, steps: int, ratio: float = 32) -> LambdaLR:
    """Build the slanted triangular learning rate schedule (Howard & Ruder 2018, eq. 3).

    Args:
        optimizer: The optimizer. Its learning rate is the peak.
        cut: The number of steps during which the rate rises linearly.
        steps: The total number of steps, after which the rate has fallen back to where it began.
        ratio: The peak divided by the lowest rate.

    Returns:
        The scheduler.
    """
    return LambdaLR(optimizer, partial(_slanted, cut, steps, ratio))


def _slanted(cut: int, steps: int, ratio: float, step: int) -> float:
    height = step / cut if step < cut else max(1 - (step - cut) / max(steps - cut, 1), 0)
    return (1 + height * (ratio - 1)) / ratio


class GradualUnfreezing(TrainerCallback):
    """A `Trainer` callback that trains only the head at first, and then unfreezes the encoder from the top down.

    Args:
        epochs: The number of epochs after which one more layer is unfrozen.
    """

    def __init__(self, epochs: float = 1.0) -> None:
        self.epochs = epochs
        self.layers: list[list[nn.Parameter]] = []

    def on_train_begin(self, args: TrainingArguments, state: Any, control: Any, model: nn.Module, **kw: Any) -> None:
        self.layers = encoder_layers(model)

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **kw: Any) -> None:
        self._thaw((state.epoch or 0) / self.epochs + 1e-9)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: Any, **kw: Any) -> None:
        self._thaw(len(self.layers))

    def _thaw(self, count: float) -> None:
        for place, layer in enumerate(reversed(self.layers), 1):
            for weights in layer:
                weights.requires_grad_(place <= count)
