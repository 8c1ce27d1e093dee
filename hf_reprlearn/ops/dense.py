"""Dense layers through oneDNN, on the processors where that is faster than torch's default.

torch multiplies float32 matrices with MKL, which on an AMD processor with AVX-512 reaches half of oneDNN's speed.
No model is changed: calls of `linear` are redirected, to a private operator of torch, while a context is open.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_LARGE = 2**17  # weights in a layer; with none so large, watching every call costs more than it gains
_USUAL_ROWS = 160  # for which oneDNN chooses the layout of frozen weights


def fast_linear(model: nn.Module) -> AbstractContextManager[Any]:
    """Return a context in which to run a model. Its results change only by rounding."""
    layers = list(model.modules()) if _pays() and torch.backends.mkldnn.enabled else []
    if any(getattr(layer, "gradient_checkpointing", False) for layer in layers):
        return nullcontext()  # such a layer is run again outside the context, and must run alike
    weights = [layer.weight for layer in layers if isinstance(layer, nn.Linear)]
    if layers and model.training and getattr(model, "predicts_words", False):  # perhaps by its word vectors
        weights = [each for each in model.parameters() if each.ndim == 2]
    return OneDnnLinear() if any(weight.is_cpu and weight.numel() >= _LARGE for weight in weights) else nullcontext()


def frozen_linear(weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """Return a dense layer for many calls on `(rows, inputs)`, without gradients and while the weights stay the same.

    oneDNN rearranges the weights in every product, which for a few rows takes most of the time. Here it does so once.
    """
    if not (_pays() and torch.backends.mkldnn.enabled and is_plain_float(weight)) or torch.is_autocast_enabled("cpu"):
        return lambda rows: nn.functional.linear(rows, weight, bias)
    arranged = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), _USUAL_ROWS)
    return lambda rows: _product(rows.contiguous(), arranged, bias)


def without_fast_linear() -> AbstractContextManager[Any]:
    """Return a context that suspends `fast_linear`, whose watching slows every small operation."""
    is_watched = isinstance(torch.overrides._get_current_function_mode(), OneDnnLinear)
    return torch.overrides._pop_mode_temporarily() if is_watched else nullcontext()


def add_product_(total: Tensor, left: Tensor, right: Tensor) -> None:
    """Add `left @ right` to a float32 `total` on the CPU, without a gradient."""
    if left.dtype != total.dtype:
        total += left.contiguous() @ right
    elif _pays() and torch.backends.mkldnn.enabled:
        total += _product(left, right.T)
    else:
        total.addmm_(left, right)


def multiplies_in_bfloat16() -> bool:
    """Whether autocast asks for bfloat16 on a CPU that has instructions for it."""
    is_asked = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
    return is_asked and _processor().get("avx512_bf16", False)


def emulates_bfloat16() -> bool:
    """Whether the CPU is known to have no instructions for bfloat16. An older torch does not say."""
    processor = _processor()
    return bool(processor) and not any(processor.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@cache
def _processor() -> dict[str, Any]:
    return dict(getattr(torch.cpu, "get_capabilities", dict)())


@cache
def _pays() -> bool:
    processor = _processor()
    is_there = torch.backends.mkl.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return is_there and "AMD" in processor.get("cpu_name", "") and torch.backends.cpu.get_cpu_capability() == "AVX512"


class OneDnnLinear(TorchFunctionMode):
    """Redirects `linear` for plain float32 tensors on the CPU, outside autocast."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is nn.functional.linear and len(args) == 3 and not torch.is_autocast_enabled("cpu"):
            inputs, weight, bias = args
            if all(is_plain_float(tensor) for tensor in args if tensor is not None) and weight.ndim == 2:
                weight = weight if weight.T.is_contiguous() else weight.contiguous()
                rows = _Linear.apply(inputs.reshape(-1, inputs.size(-1)).contiguous(), weight, bias)
                return rows.view(*inputs.shape[:-1], -1)
        return func(*args, **(kwargs or {}))


def is_plain_float(tensor: Tensor) -> bool:
    """Whether a tensor is an ordinary float32 one in the CPU's memory, with more than one number."""
    is_dense = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided and not tensor.is_nested
    return is_dense and tensor.is_cpu and tensor.dtype == torch.float32 and tensor.numel() > 1


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weight)
        return _product(rows, weight, bias if bias is None else bias.contiguous())

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted, gradient = context.saved_tensors, context.needs_input_grad, gradient.contiguous()
        return (
            _product(gradient, weight.T) if wanted[0] else None,
            _product(gradient.T, rows.T) if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `rows @ weight.T + bias`."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
