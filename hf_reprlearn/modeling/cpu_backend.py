"""Prediction through the CPU kernels of `ops.recurrence`, for the models that can be run so.

An encoder says that it can with a method `kernel_blocks`, and a tagger with `kernel_head`. Only a predictor has a
`CpuBackend`, so a plain call of a model always runs on torch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_reprlearn.nn.kernel_weights import WeightReader
from hf_reprlearn.nn.private_api import is_dispatch_watched
from hf_reprlearn.ops.recurrence import Floats, Integers, Sequences, Weights
from hf_reprlearn.ops.threads import Threads
from hf_reprlearn.ops.tracing import is_recording
from hf_reprlearn.text.word_types import numbered

if TYPE_CHECKING:
    from hf_reprlearn.ops.recurrence.runner import Runner

_SERVED: ContextVar[tuple["CpuBackend", Any] | None] = ContextVar("served", default=None)


class CpuBackend:
    """One predictor's packed weights, cache of word types and threads. A copy or a pickle of it starts without them.

    Args:
        is_enabled: If false, everything is left to torch.
    """

    def __init__(self, is_enabled: bool = True) -> None:
        self.is_enabled = is_enabled
        self.threads, self._read = Threads(), WeightReader()

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        return type(self), (self.is_enabled,)

    def weights(self, encoder: nn.Module, output: nn.Module | None = None) -> Weights | None:
        """Return the weights of an encoder and any dense layer above it, or None if they have to run on torch."""
        if not (self.is_enabled and hasattr(type(encoder), "kernel_blocks")):
            return None
        if torch.is_autocast_enabled("cpu") or is_recording() or is_dispatch_watched():
            return None
        blocks = encoder.kernel_blocks()  # type: ignore[operator]
        return None if blocks is None else self._read(blocks, output)

    @cached_property
    def run(self) -> "Runner":
        """What runs `weights` on sequences."""
        from hf_reprlearn.ops.recurrence.runner import Runner  # numba is slow to import.

        return Runner(self.threads)

    @contextmanager
    def serving(self, model: nn.Module) -> Iterator[None]:
        """Let the model's encoder use this backend in its `forward`, in this thread."""
        token = _SERVED.set((self, getattr(model, "base_model", None)))
        try:
            yield
        finally:
            _SERVED.reset(token)


def served_states(encoder: nn.Module, input_ids: Tensor, char_ids: Tensor | None, mask: Tensor) -> Tensor | None:
    """Return an encoder's `last_hidden_state` if a backend is serving it and can compute that, or else None."""
    if torch.compiler.is_compiling() or torch.is_grad_enabled() or encoder.training:
        return None
    backend, served = _SERVED.get() or (None, None)
    if backend is None or served is not encoder or (weights := backend.weights(encoder)) is None:
        return None
    if weights.spelling and char_ids is None:
        return None
    # A token's key is the bytes of its id and of its characters' ids.
    real = mask.numpy()
    columns = [input_ids.numpy()[real].astype(np.int32)[:, None].view(np.int16)]
    columns += [char_ids.numpy()[real]] if weights.spelling and char_ids is not None else []
    codes = np.concatenate(columns, axis=1, dtype=np.int16)
    keys, indices = numbered(codes.view(f"V{2 * codes.shape[1]}")[:, 0].tolist())
    found: Floats | None = backend.run(weights, Sequences(keys, _ids_in, None, indices, real.sum(1)), real.size)
    if found is None:
        return None
    states = np.zeros((*real.shape, found.shape[1]), np.float32)
    states[real] = found
    return torch.from_numpy(states)


def _ids_in(keys: list[bytes]) -> tuple[Integers, Integers]:
    codes = np.frombuffer(b"".join(keys), np.int16).reshape(len(keys), -1)
    return codes[:, :2].copy().view(np.int32)[:, 0].astype(np.int64), codes[:, 2:].astype(np.int64)
