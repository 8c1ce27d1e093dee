"""The blocks of a convolutional network on images."""

import math

from torch import Tensor, nn

_GROUPS = 8


class ConvolutionBlock(nn.Module):
    """3 x 3 convolutions, each followed by group normalisation (Wu & He 2018) and a ReLU.

    Batch normalisation would make an image's result in training depend on its batch, and would leave an untrained
    network without statistics. Group normalisation has neither fault.

    Args:
        input_size: The channels that come in.
        size: The channels of every convolution.
        depth: The number of convolutions.
        halves: Whether 2 x 2 max pooling follows the first convolution. An odd side is rounded up.
    """

    def __init__(self, input_size: int, size: int, depth: int, halves: bool = True) -> None:
        super().__init__()
        sizes = [input_size] + [size] * (depth - 1)
        self.convolutions = nn.ModuleList(nn.Conv2d(each, size, 3, padding=1, bias=False) for each in sizes)
        self.norms = nn.ModuleList(nn.GroupNorm(math.gcd(_GROUPS, max(size // 4, 1), size), size) for _ in sizes)
        self.pool = nn.MaxPool2d(2, ceil_mode=True) if halves else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        """Map `(batch, input_size, height, width)` to `(batch, size, height, width)`, or to half of each side."""
        for depth, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            maps = convolution(maps)
            maps = norm(maps if depth else self.pool(maps)).relu()
        return maps
