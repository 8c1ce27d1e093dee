"""The blocks of a convolutional network on images."""

import math
from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.checkpointing import CheckpointedLayers

_GROUPS = 8


class BatchNorm(nn.BatchNorm2d):
    """Batch normalisation (Ioffe & Szegedy 2015) that keeps its statistics while its weights are frozen.

    It also falls back on them if a batch has a single value for each channel, which has no variance.
    """

    def forward(self, maps: Tensor) -> Tensor:
        """Normalise each channel of `(batch, channels, height, width)`."""
        if self.weight.requires_grad and maps.numel() > self.num_features:
            return super().forward(maps)
        return functional.batch_norm(maps, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


def group_norm(size: int) -> nn.GroupNorm:
    """Build group normalisation (Wu & He 2018) for so many channels, with four or more in a group if it can."""
    return nn.GroupNorm(math.gcd(_GROUPS, max(size // 4, 1), size), size)


NORMALIZATIONS: dict[str, Callable[[int], nn.Module]] = {"group": group_norm, "batch": BatchNorm}


class ConvolutionBlock(CheckpointedLayers):
    """3 x 3 convolutions, each followed by a normalisation and a ReLU.

    Args:
        input_size: The channels that come in.
        size: The channels of every convolution.
        depth: The number of convolutions.
        normalization: "group" or "batch".
        halves: Whether 2 x 2 max pooling follows the first convolution. An odd side is rounded up.
    """

    def __init__(self, input_size: int, size: int, depth: int, normalization: str, halves: bool = True) -> None:
        super().__init__()
        sizes = [input_size] + [size] * (depth - 1)
        self.convolutions = nn.ModuleList(nn.Conv2d(each, size, 3, padding=1, bias=False) for each in sizes)
        self.norms = nn.ModuleList(NORMALIZATIONS[normalization](size) for _ in sizes)
        self.pool = nn.MaxPool2d(2, ceil_mode=True) if halves else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        """Map `(batch, input_size, height, width)` to `(batch, size, height, width)`, or to half of each side."""
        for depth in range(len(self.convolutions)):
            maps = self.run_layer(depth, self._layer, depth, maps)
        return maps

    def _layer(self, depth: int, maps: Tensor) -> Tensor:
        maps = self.convolutions[depth](maps)
        return self.norms[depth](maps if depth else self.pool(maps)).relu()
