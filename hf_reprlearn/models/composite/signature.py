"""Showing a stock encoder's own inputs in the signature of `forward`, since `Trainer` drops every other column."""

import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from inspect import Parameter
from types import MethodType
from typing import Any

import torch

# A cache would have to be reordered with the tokens, and the composite model chooses the form of the output itself.
_NOT_PASSED = ("cache", "past_key_values", "cache_position", "return_dict", "labels")


def input_names(forward: Callable[..., Any]) -> tuple[str, ...]:
    """Name the arguments of a stock encoder's `forward` that a caller of the composite model may pass."""
    parameters = inspect.signature(forward).parameters.values()
    named = (each.name for each in parameters if each.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL))
    return tuple(name for name in named if name not in _NOT_PASSED)


class ForwardWithEncoderInputs:
    """A `forward` method that lists, on each model, the `input_names` of that model's encoder before its `**kwargs`.

    An attribute of the instance would not do: `DataParallel` would copy it, still bound to the original.
    """

    def __init__(self, forward: Callable[..., Any]) -> None:
        self.forward = forward

    def __get__(self, model: Any, owner: type | None = None) -> Callable[..., Any]:
        if model is None:
            return self.forward
        if torch.compiler.is_compiling():  # which cannot trace the making of a method
            return partial(self.forward, model)
        return MethodType(_listing(self.forward, getattr(model.base_model, "input_names", ())), model)


@cache
def _listing(function: Callable[..., Any], names: tuple[str, ...]) -> Callable[..., Any]:
    signature = inspect.signature(function)
    *own, last = signature.parameters.values()
    if last.kind is not Parameter.VAR_KEYWORD:
        return function

    @wraps(function)
    def forward(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names if name not in signature.parameters
    ]
    forward.__signature__ = signature.replace(parameters=[*own, *added, last])  # type: ignore[attr-defined]
    return forward
