"""Deciding whether a recurrent stack is trained on the CPU kernels of `ops.recurrence.training`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.private_api import has_backward_hooks, is_dispatch_watched, is_intercepted
from hf_reprlearn.ops.dense import is_plain_float
from hf_reprlearn.ops.team import has_team

SIZES = range(64, 513)
"""The units of a direction. Smaller layers would not repay the compiling, and larger ones outgrow a core's cache."""

_IS_ALLOWED = ContextVar("is_allowed", default=False)


@contextmanager
def training_kernels() -> Iterator[None]:
    """Let bidirectional LSTMs take the kernels within this block. Their gradients cannot be differentiated again."""
    token = _IS_ALLOWED.set(True)
    try:
        yield
    finally:
        _IS_ALLOWED.reset(token)


def takes_kernels(layers: Any, inputs: Tensor, mask: Tensor) -> bool:
    """Whether the kernels are allowed, and compute what these layers of two directions would. They check no bounds."""
    if torch.compiler.is_compiling() or not (_IS_ALLOWED.get() and torch.is_grad_enabled() and has_team()):
        return False
    if not is_plain_float(inputs) or torch.is_autocast_enabled("cpu") or is_dispatch_watched():
        return False
    if inputs.shape[:-1] != mask.shape or mask.ndim != 2 or mask.dtype != torch.bool or not mask.any():
        return False
    width = inputs.size(2)
    for layer in layers:
        if len(layer) != 2 or not all(map(_is_plain_lstm, layer)):
            return False
        size = layer[0].hidden_size
        shapes = [(4 * size, width), (4 * size, size), (4 * size,), (4 * size,)]
        weights = [weight for cell in layer for own in cell.all_weights for weight in own]
        if size not in SIZES or [each.shape for each in weights] != 2 * shapes or not all(map(is_plain_float, weights)):
            return False
        width = 2 * size
    return True


def _is_plain_lstm(cell: nn.Module) -> bool:
    return type(cell) is nn.LSTM and cell.batch_first and not (is_intercepted(cell) or has_backward_hooks(cell))
