"""The cross-entropy of a softmax over a whole vocabulary, with label smoothing (Szegedy et al. 2016, section 7).

The target gives 1 - smoothing to the label, and spreads `smoothing` evenly over all tokens, the label included.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hf_reprlearn.ops.dense import add_product_, multiplies_in_bfloat16
from hf_reprlearn.ops.packing import packing_pays

_LOGITS_AT_ONCE = 2**21


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """Sum the losses of `(tokens, vocabulary)` logits. A label of -100 adds nothing."""
    return functional.cross_entropy(logits.float(), labels, reduction="sum", label_smoothing=smoothing)


def reference_loss(
    states: Tensor, weight: Tensor, labels: Tensor, smoothing: float = 0.0, bias: Tensor | None = None
) -> Tensor:
    """Sum the losses of `(tokens, hidden)` states under a `(vocabulary, hidden)` projection."""
    return smoothed_loss(functional.linear(states, weight, bias), labels, smoothing)


def vocabulary_loss(
    states: Tensor, weight: Tensor, labels: Tensor, smoothing: float = 0.0, bias: Tensor | None = None
) -> Tensor:
    """Equal to `reference_loss`. When a CPU trains, only a few rows of logits exist at a time, and fit its cache.

    Where `packing_pays`, no label may be -100.
    """
    if _trains_on_a_cpu(states):
        return _InBlocks.apply(states, weight, labels, smoothing, bias)[0]
    return reference_loss(states, weight, labels, smoothing, bias)


def token_losses(states: Tensor, weight: Tensor, labels: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return `vocabulary_loss`, and each token's part of it, which has no gradient."""
    if _trains_on_a_cpu(states):
        return _InBlocks.apply(states, weight, labels, 0.0, bias)
    size = _block_size(weight) if states.is_cpu else max(len(labels), 1)
    each = torch.cat(
        [
            functional.cross_entropy(functional.linear(rows, weight, bias).float(), targets, reduction="none")
            for rows, targets in zip(states.split(size), labels.split(size), strict=True)
        ]
    )
    return each.sum(), each.detach()


def _trains_on_a_cpu(states: Tensor) -> bool:
    is_plain = states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_training = torch.is_grad_enabled() and len(states) > 0
    return packing_pays(states) and (is_plain or multiplies_in_bfloat16()) and is_training


def _block_size(weight: Tensor) -> int:
    return max(_LOGITS_AT_ONCE // len(weight), 128)


def sampled_losses(states: Tensor, weight: Tensor, labels: Tensor, count: int, bias: Tensor | None = None) -> Tensor:
    """Estimate each token's loss from `count` words, which all tokens share (Jean et al. 2015, section 3).

    Ids are taken to be ranks of frequency, and are drawn by Zipf's law. A drawn word's term of the partition function
    is divided by how often it is expected, and the label's own is exact, so the sum has the right mean.
    """
    log_size = math.log(len(weight) + 1)
    drawn = ((torch.rand(count, device=labels.device) * log_size).exp().long() - 1).clamp(max=len(weight) - 1)
    log_expected = (count * (1 / (drawn + 1)).log1p() / log_size).log()
    ids = torch.cat([labels, drawn])
    of_labels, of_drawn = functional.embedding(ids, weight).split([len(labels), count])
    biases = (log_expected.new_zeros(len(ids)) if bias is None else bias[ids].float()).split([len(labels), count])
    right = (states * of_labels).sum(1).float() + biases[0]
    others = functional.linear(states, of_drawn, None).float() + (biases[1] - log_expected)  # (tokens, count)
    others = others.masked_fill(drawn == labels[:, None], -math.inf)
    return -torch.cat([right[:, None], others], dim=1).log_softmax(1)[:, 0]


class _InBlocks(torch.autograd.Function):
    """The gradient of the logits is softmax - target, so it is at hand while the loss is computed."""

    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, labels: Tensor, smoothing: float, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        of_bias = None if bias is None else torch.zeros_like(bias)
        losses, of_states, of_weight, size = [], [], weight.new_zeros(weight.T.shape), _block_size(weight)
        if multiplies_in_bfloat16():  # for which adding a block's part to `of_weight` costs as much as the product
            states, weight, size = states.bfloat16(), weight.bfloat16(), 4 * size
        for rows, targets in zip(states.split(size), labels[:, None].split(size), strict=True):
            scores = functional.linear(rows, weight, bias)
            torch.log_softmax(scores, 1, out=scores)
            right = scores.gather(1, targets)[:, 0].float()
            losses.append(-(1 - smoothing) * right - (smoothing and smoothing * scores.mean(1)))
            errors = scores.exp_().sub_(smoothing / len(weight)) if smoothing else scores.exp_()
            errors.scatter_(1, targets, (right.expm1() + smoothing - smoothing / len(weight))[:, None].to(errors.dtype))
            of_states.append(functional.linear(errors, weight.T, None))
            add_product_(of_weight, rows.T, errors)
            if of_bias is not None:
                of_bias += errors.sum(0)
        context.save_for_backward(torch.cat(of_states), of_weight.T.contiguous(), of_bias)
        context.mark_non_differentiable(each := torch.cat(losses))
        return each.sum(), each

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        of_states, of_weight, of_bias = context.saved_tensors
        return gradient * of_states, gradient * of_weight, None, None, None if of_bias is None else gradient * of_bias
