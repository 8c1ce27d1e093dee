"""The cross-entropy of a softmax over a whole vocabulary, with label smoothing (Szegedy et al. 2016, section 7).

The target gives 1 - smoothing to the label, and spreads `smoothing` evenly over all tokens, the label included.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_LOGITS_AT_ONCE = 2**21


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """Sum the losses of `(tokens, vocabulary)` logits. A label of -100 adds nothing."""
    return functional.cross_entropy(logits.float(), labels, reduction="sum", label_smoothing=smoothing)


def reference_loss(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """Sum the losses of `(tokens, hidden)` states under a `(vocabulary, hidden)` projection."""
    return smoothed_loss(functional.linear(states, weight, None), labels, smoothing)


def vocabulary_loss(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """Equal to `reference_loss`. When a CPU trains, only a few rows of logits exist at a time, and fit its cache."""
    is_plain = states.is_cpu and states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_plain and torch.is_grad_enabled() and len(labels):
        return _InBlocks.apply(states, weight, labels, smoothing)
    return reference_loss(states, weight, labels, smoothing)


class _InBlocks(torch.autograd.Function):
    """The gradient of the logits is softmax - target, so it is at hand while the loss is computed."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        loss, of_states, of_weight = states.new_zeros(()), [], torch.zeros_like(weight)
        size = max(_LOGITS_AT_ONCE // len(weight), 128)
        for rows, targets in zip(states.split(size), labels[:, None].split(size), strict=True):
            scores = functional.linear(rows, weight, None).log_softmax(1)
            loss -= (1 - smoothing) * scores.gather(1, targets).sum() + smoothing * scores.mean(1).sum()
            errors = scores.exp_().sub_(smoothing / len(weight))
            errors.scatter_(1, targets, errors.gather(1, targets) - (1 - smoothing))
            of_states.append(functional.linear(errors, weight.T, None))
            of_weight.addmm_(errors.T, rows)
        context.save_for_backward(torch.cat(of_states), of_weight)
        return loss

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        of_states, of_weight = context.saved_tensors
        return gradient * of_states, gradient * of_weight, None, None
