"""Every use that the blocks make of a private name of torch. Check these first after an upgrade."""

from typing import Any

import torch
from torch import nn
from torch.nn.modules import module as all_modules


def is_intercepted(module: nn.Module) -> bool:
    """Whether a call of a module does more than its class's `forward`: it is hooked, patched or compiled."""
    has_hooks = module._forward_hooks or module._forward_pre_hooks
    has_hooks = has_hooks or all_modules._global_forward_hooks or all_modules._global_forward_pre_hooks
    return bool(has_hooks) or "forward" in vars(module) or module._compiled_call_impl is not None


def has_backward_hooks(module: nn.Module) -> bool:
    """Whether a hook expects to see the gradients that pass through a module."""
    has_hooks = module._backward_hooks or module._backward_pre_hooks
    return bool(has_hooks or all_modules._global_backward_hooks or all_modules._global_backward_pre_hooks)


def parts_of(roots: list[nn.Module]) -> tuple[list[nn.Module], list[nn.Parameter]]:
    """List the modules under some roots, and their parameters. torch's own methods are slow: they build names."""
    modules = list(roots)
    for module in modules:
        modules += [child for child in module._modules.values() if child is not None]
    return modules, [each for module in modules for each in module._parameters.values() if each is not None]


def is_dispatch_watched() -> bool:
    """Whether a `TorchDispatchMode`, such as a counter of operations, expects to see all the work."""
    return torch._C._len_torch_dispatch_stack() > 0


class ReplicatedModule(nn.Module):
    """A module that can prepare itself and its children for the shallow copies that `DataParallel` makes."""

    def before_replication(self) -> None:
        """Called on the original, before each copy of it and of its children."""

    def _replicate_for_data_parallel(self) -> Any:
        self.before_replication()
        return super()._replicate_for_data_parallel()
