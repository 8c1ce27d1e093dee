"""The private names of torch that `ops` uses. Each has a test."""

import torch
from torch import Tensor, nn


def assert_on_device(condition: Tensor, message: str) -> None:
    """Have a CUDA device check one boolean, so that the host need not wait. A later call raises if it was false."""
    torch._assert_async(condition, message)


def has_hooks(module: nn.Module) -> bool:
    """Whether a hook runs before or after the module's `forward`, be it its own or one for all modules."""
    of_all = nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks
    return bool(module._forward_hooks or module._forward_pre_hooks or of_all)
