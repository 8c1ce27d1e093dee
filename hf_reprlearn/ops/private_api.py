"""The private names of torch that `ops` uses. Each has a test."""

import torch
from torch import Tensor


def assert_on_device(condition: Tensor, message: str) -> None:
    """Have a CUDA device check one boolean, so that the host need not wait. A later call raises if it was false."""
    torch._assert_async(condition, message)
