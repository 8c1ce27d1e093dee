"""A stand-in for a CUDA device, which records where the host would have to wait for it.

The values stay in CPU memory, and each storage is marked as being on the device or not. A marked tensor says that its
device is a CUDA one, so Python code takes the branches that it takes on a GPU. Torch's C++ code still takes the CPU's,
so a wait inside a CUDA kernel's launcher is seen only if it is listed here. The list is meant to be what
`torch.cuda.set_sync_debug_mode` warns of, and has not been compared with it on a GPU:

- Reading values: `item`, `bool`, `int`, `float`, `tolist`, `cpu`, `equal`, and a tensor used as a size or in a slice.
- A result whose shape depends on values: `nonzero`, a boolean index, `masked_select`, `unique`, `bincount`, `one_hot`
  without `num_classes`, and `repeat_interleave` without `output_size`.
- A copy to the device without `non_blocking`: `to`, `copy_`, `torch.tensor`, `as_tensor`, `new_tensor`, an index that
  is a list, and a number assigned through an index of integers.
"""

import traceback
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from benchmarks.private_api import TorchDispatchMode, tree_leaves

DEVICE = torch.device("cuda", 99)  # No real one, so that a cache of tensors by their device keeps the two apart.
_HOST = torch.device("cpu")

_aten = torch.ops.aten
_INDEXING = _aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_
_READS_VALUES = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
_FROM_DATA = torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor
_ANSWERS = {Tensor.device.__get__: DEVICE, Tensor.is_cpu.__get__: False, Tensor.is_cuda.__get__: True}
_NOT_THE_CAUSE = str(Path(torch.__file__).parent), __file__


def _tensors(*nested: Any) -> list[Tensor]:
    return [each.values() if each.is_sparse else each for each in tree_leaves(nested) if isinstance(each, Tensor)]


class _Ledger:
    """Which storages are on the device, and the waits so far."""

    storages: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()  # There is one device, as caches assume.

    def __init__(self) -> None:
        self.waits: list[str] = []
        self.in_call_on_device = False

    def holds(self, *nested: Any) -> bool:
        return any(each.untyped_storage() in self.storages for each in _tensors(nested))

    def place(self, nested: Any, on_device: bool) -> None:
        for each in _tensors(nested):
            (self.storages.add if on_device else self.storages.discard)(each.untyped_storage())

    def wait(self, cause: str) -> None:
        frame, line = next(
            place for place in traceback.walk_stack(None) if not place[0].f_code.co_filename.startswith(_NOT_THE_CAUSE)
        )
        self.waits.append(f"{cause} at {'/'.join(Path(frame.f_code.co_filename).parts[-2:])}:{line}")


class _Operations(TorchDispatchMode):
    """Sees every operation, those of the backward pass too. A result lies where the arguments do."""

    def __init__(self, ledger: _Ledger) -> None:
        super().__init__()
        self.ledger = ledger

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if self.ledger.holds(args, kwargs):
            for cause in self._causes(operation, args, kwargs or {}):
                self.ledger.wait(cause)
            if operation.overloadpacket is _aten._pack_padded_sequence:  # whose batch sizes stay on the host
                self.ledger.place(result[0], True)
            elif operation.overloadpacket is not _aten.copy_:
                self.ledger.place(result, True)
        elif self.ledger.in_call_on_device and not _tensors(args):  # working space that torch's own code makes
            self.ledger.place(result, True)
        return result

    def _causes(self, operation: Any, args: Any, kwargs: dict[str, Any]) -> Iterator[str]:
        holds, name = self.ledger.holds, operation.overloadpacket
        if name in _INDEXING:
            indices = _tensors(args[1])
            assigns_a_number = name is not _aten.index and not holds(args[2]) and args[2].numel() == 1
            if assigns_a_number and [(each.dtype, holds(each)) for each in indices] == [(torch.bool, True)]:
                return  # Torch turns this into `masked_fill`.
            yield from ("a boolean index" for each in indices if holds(each) and each.dtype == torch.bool)
            yield from ("a copy to the device" for each in _tensors(indices, args[2:]) if not holds(each))
        elif name is _aten.copy_:
            is_a_number = args[1].ndim == 0 and not holds(args[1])  # which `fill_` takes as an argument
            if holds(args[0]) != holds(args[1]) and not is_a_number and not any(args[2:]):
                yield "copy_"
        elif _READS_VALUES.intersection(operation.tags) and kwargs.get("output_size") is None:
            yield "item" if name is _aten._local_scalar_dense else name.__name__


class _Calls(TorchFunctionMode):
    """Sees Python's calls: the questions about a tensor's device, and the moves, which are no operation on a CPU."""

    def __init__(self, ledger: _Ledger) -> None:
        super().__init__()
        self.ledger = ledger

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        outer, self.ledger.in_call_on_device = self.ledger.in_call_on_device, self.ledger.holds(args, kwargs)
        try:
            return self._call(function, args, dict(kwargs or {}))
        finally:
            self.ledger.in_call_on_device = outer

    def _call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        ledger = self.ledger
        if function in _ANSWERS and ledger.holds(args):
            return _ANSWERS[function]
        if function is Tensor.backward:
            gradient = kwargs.pop("gradient", None)
            gradient, edge = torch.ones_like(args[0]) if gradient is None else gradient, get_gradient_edge(args[0])
            with self:  # A mode is off while it handles a tensor's call, and custom backward functions must be seen.
                return torch.autograd.backward([edge], [gradient], **kwargs)
        if function in (Tensor.numpy, Tensor.__array__) and ledger.holds(args[0]) and not kwargs.get("force"):
            raise TypeError("A tensor on a GPU cannot become an array; call `cpu` first.")
        if function in (Tensor.tolist, Tensor.numpy) and ledger.holds(args[0]):
            ledger.wait(function.__name__)
        if function is functional.one_hot and kwargs.get("num_classes", (*args, -1)[1]) > 0:
            before, result = len(ledger.waits), function(*args, **kwargs)
            del ledger.waits[before:]  # Only the CPU's version reads the values to check them.
            return result
        if (to_device := self._destination(function, args, kwargs)) is not None:
            return self._move(function, args, kwargs, to_device)
        result = function(*args, **kwargs)
        if function.__name__ == "_pad_packed_sequence":  # whose lengths stay on the host
            ledger.place(result[1], False)
        return result

    def _destination(self, function: Any, args: Any, kwargs: dict[str, Any]) -> bool | None:
        """Whether the call asks for a result on the device or on the host. None if it asks for neither."""
        named = kwargs.get("device")
        if function is Tensor.to and len(args) > 1 and not isinstance(args[1], torch.dtype):
            named = args[1]
        if named is None and function is Tensor.new_tensor:
            named = args[0]
        if function is Tensor.type_as:
            named = args[1]
        if named is None:
            return False if function is Tensor.cpu else None
        return self.ledger.holds(named) if isinstance(named, Tensor) else torch.device(named).type == DEVICE.type

    def _move(self, function: Any, args: Any, kwargs: dict[str, Any], to_device: bool) -> Any:
        self.ledger.in_call_on_device = False
        args = [_HOST if isinstance(each, torch.device) else each for each in args]
        result = function(*args, **kwargs | ({"device": _HOST} if "device" in kwargs else {}))
        if function in (*_FROM_DATA, Tensor.to, Tensor.cpu, Tensor.type_as):
            source = args[1 if function is Tensor.new_tensor else 0]
            if to_device != (isinstance(source, Tensor) and self.ledger.holds(source)):
                result = result.clone()  # On a CPU it may share the source's storage.
                if result.numel() and not (to_device and kwargs.get("non_blocking")):
                    self.ledger.wait("a copy to the device" if to_device else "a copy to the host")
        self.ledger.place(result, to_device)
        return result


class PretendGpu:
    """A device that holds these modules and tensors, which may be in lists and dictionaries.

    >>> mask = torch.tensor([True, False])
    >>> with PretendGpu(mask).running() as waits:
    ...     places = mask.nonzero().tolist()
    >>> len(waits)
    2
    """

    def __init__(self, *residents: Any) -> None:
        self._ledger = _Ledger()
        for each in tree_leaves(residents):
            self._ledger.place([*each.parameters(), *each.buffers()] if isinstance(each, nn.Module) else each, True)

    @contextmanager
    def running(self) -> Iterator[list[str]]:
        """Yield a list that gets the cause and the line of each wait. Tensors stay on the device between uses."""
        self._ledger.waits = []
        with _Operations(self._ledger), _Calls(self._ledger):
            yield self._ledger.waits
