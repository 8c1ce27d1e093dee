"""The private names of torch that the benchmarks use. `tests/test_device_costs.py` runs each."""

from torch._dynamo import explain
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

__all__ = ["TorchDispatchMode", "explain", "tree_leaves"]
