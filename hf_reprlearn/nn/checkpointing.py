"""Activation checkpointing (Chen et al. 2016): a layer is run again in the backward pass, to save memory."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn
from torch.utils import checkpoint

Result = TypeVar("Result")


class CheckpointedLayers(nn.Module):
    """A module that calls each of its layers through `run_layer`.

    Attributes:
        gradient_checkpointing: Whether checkpointing is on. transformers looks for this name.
        checkpoint_every: Only the first of every so many layers is checkpointed.
        checkpoint_function: Takes the place of torch's `checkpoint`, if it is set.
    """

    gradient_checkpointing = False
    checkpoint_every = 1
    checkpoint_function: Callable[..., Any] | None = None

    @property
    def is_checkpointing(self) -> bool:
        return self.gradient_checkpointing and self.training and torch.is_grad_enabled()

    def run_layer(self, depth: int, layer: Callable[..., Result], *inputs: Any) -> Result:
        """Return `layer(*inputs)`, which may be called again later, with the same random draws.

        The checkpoint is never reentrant, since that kind loses the gradients of tensors inside lists and tuples.
        """
        if not self.is_checkpointing or depth % self.checkpoint_every:
            return layer(*inputs)
        return (self.checkpoint_function or checkpoint.checkpoint)(layer, *inputs, use_reentrant=False)
