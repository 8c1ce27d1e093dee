"""What a forward pass has to know under `DataParallel`, which the stock `Trainer` takes on several GPUs.

It runs a shallow copy of the model on each GPU, in a thread, and joins their outputs along the batch. Such a replica
has its weights as plain attributes, so `parameters()` is empty, and the model's `device` and `dtype` fail.
"""

from torch import Tensor, nn


def is_replica(model: nn.Module) -> bool:
    """Whether a model's outputs will be joined to those of other replicas, so that no width may depend on the data."""
    return next(model.parameters(), None) is None


def weights_of(model: nn.Module, kind: type[nn.Linear] | type[nn.Embedding]) -> list[Tensor]:
    """Return the `weight` of each layer of a kind, also in a replica."""
    return [layer.weight for layer in model.modules() if isinstance(layer, kind)]
