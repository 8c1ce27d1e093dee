"""Hand a question to `cpu` or to `batched`, and connect the answer to autograd and to `torch.compile`.

The compiler would step through numba's own source, or unroll a recursion anew for every length. So it is shown one
custom operation in their place, which breaks no graph and takes any shape.
"""

import importlib
from types import ModuleType
from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hf_reprlearn.ops.chain import batched
from hf_reprlearn.ops.chain.scores import IGNORE_INDEX, UNKNOWN_INDEX, NBest, Scores
from hf_reprlearn.ops.private_api import assert_on_device
from hf_reprlearn.ops.tracing import is_recording

Backend = Literal["auto", "numba", "torch"]
"""Which implementation runs. "auto" means numba for CPU tensors and torch for the rest. Export always takes torch."""

_WITH_GRADIENT = ("log_likelihood", "log_marginals")


def check_backend(backend: str) -> None:
    """Raise unless this names a backend."""
    if backend not in ("auto", "numba", "torch"):
        raise ValueError(f"backend={backend!r} is unknown; choose 'auto', 'numba' or 'torch'.")


def result_dtype(scores: Scores) -> torch.dtype:
    """Return float64 if any score is, and float32 otherwise."""
    return torch.float64 if any(tensor.dtype == torch.float64 for tensor in scores) else torch.float32


def answer(question: str, backend: Backend, scores: Scores, mask: Tensor, tags: Tensor | None = None) -> Tensor:
    """Call the backend's function that `question` names. All is checked already, but for the values of `tags`."""
    run = _opaque_answer if torch.compiler.is_compiling() and not is_recording() else _answer
    return run(question, backend, mask, tags, *scores)


def nbest(backend: Backend, scores: Scores, mask: Tensor, n: int) -> NBest:
    """Call the backend's `nbest`, outside any compiled graph."""
    function = _implementation(backend, mask).nbest
    if torch.compiler.is_compiling() and not is_recording():
        function = torch.compiler.disable(function)
    return function(scores, mask, n)


def _implementation(backend: str, mask: Tensor) -> ModuleType:
    check_backend(backend)
    if backend == "numba" and not mask.is_cpu:
        raise ValueError(f"backend='numba' needs CPU tensors, but these are on {mask.device}; choose 'auto'.")
    if backend == "torch" or not mask.is_cpu or is_recording():  # A trace would keep numba's answer as a constant.
        return batched
    return importlib.import_module("hf_reprlearn.ops.chain.cpu")  # numba is slow to import.


def _call(question: str, backend: str, mask: Tensor, tags: Tensor | None, *scores: Tensor) -> Any:
    function = getattr(_implementation(backend, mask), question)
    return function(Scores(*scores), mask) if tags is None else function(Scores(*scores), mask, tags)


def _answer(question: str, backend: str, mask: Tensor, tags: Tensor | None, *scores: Tensor) -> Tensor:
    if tags is not None and not (tags.is_meta or is_recording()):
        _check_range(tags, len(scores[-1]))
    result = (_WithGradient.apply if question in _WITH_GRADIENT else _call)(question, backend, mask, tags, *scores)
    return result.to(result_dtype(Scores(*scores))) if result.is_floating_point() else result


def _check_range(tags: Tensor, size: int) -> None:
    """A CUDA device checks the tags itself, as it does for `cross_entropy`, so its message cannot name the place."""
    valid = (tags.clamp(UNKNOWN_INDEX, size - 1) == tags) | (tags == IGNORE_INDEX)
    expected = f"0 to {size - 1}, {UNKNOWN_INDEX} for an unknown tag, or {IGNORE_INDEX} to leave the position out"
    if tags.is_cuda:
        assert_on_device(valid.all(), f"A tag of the CRF is out of range; expected {expected}.")
    elif not valid.all():
        row, position = (~valid).nonzero()[0].tolist()
        raise ValueError(f"tags[{row}, {position}] is {int(tags[row, position])}; expected {expected}.")


class _WithGradient(torch.autograd.Function):
    """Takes the arguments of `_call`, for a question whose answer is a `Differentiable`."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        value, ctx.gradients = _call(*arguments)
        return value

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, None, *ctx.gradients(gradient)


_ARGUMENTS = "str question, str backend, Tensor mask, Tensor? tags, " + ", ".join(f"Tensor {x}" for x in Scores._fields)


@torch.library.custom_op("hf_reprlearn::chain", mutates_args=(), schema=f"({_ARGUMENTS}) -> Tensor")
def _opaque_answer(*arguments: Any) -> Tensor:
    with torch.no_grad():
        return _answer(*arguments).contiguous()


@_opaque_answer.register_fake
def _shape_of_answer(question: str, backend: str, mask: Tensor, tags: Tensor | None, *scores: Tensor) -> Tensor:
    shape = {"log_likelihood": mask.shape[:1], "decode": mask.shape}.get(question, scores[0].shape)
    return mask.new_empty(shape, dtype=torch.long if question == "decode" else result_dtype(Scores(*scores)))


@torch.library.custom_op(
    "hf_reprlearn::chain_backward", mutates_args=(), schema=f"(Tensor gradient, {_ARGUMENTS}) -> Tensor[]"
)
def _opaque_gradients(gradient: Tensor, *arguments: Any) -> list[Tensor]:
    """Only tensors can pass from one operation to another, so the forward pass is run again."""
    value, gradients = _call(*arguments)
    pairs = zip(gradients(gradient.to(value.dtype)), arguments[-4:], strict=True)
    return [result.to(scores.dtype).contiguous() for result, scores in pairs]


@_opaque_gradients.register_fake
def _shapes_of_gradients(gradient: Tensor, *arguments: Any) -> list[Tensor]:
    return [scores.new_empty(scores.shape) for scores in arguments[-4:]]


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.names = inputs[:2]
    ctx.save_for_backward(*inputs[2:])


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return None, None, None, None, *_opaque_gradients(gradient, *ctx.names, *ctx.saved_tensors)


_opaque_answer.register_autograd(_backward, setup_context=_save)
