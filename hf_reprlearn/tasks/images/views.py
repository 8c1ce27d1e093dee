"""What a network is shown of a batch of images, and the labels that the pretext tasks make of them.

Images are `(batch, 3, size, size)`, from -1 to 1. Each has a generator of its own, so its batch changes nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hf_reprlearn.models.cnn.configuration_cnn import (
    CHROMA_BINS,
    COLOR_CELL,
    COLORIZATION,
    NEIGHBORS,
    RELATIVE_POSITION,
    ROTATION,
    ROTATIONS,
)

Draws = Sequence[np.random.Generator]

_LUMA = (0.299, 0.587, 0.114)
_CHROMA = ((-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))  # Cb and Cr of ITU-R BT.601
_CHROMA_STEP = 0.08  # about 10 of 255 levels
_DROPPED_NOISE = 0.01


def _cut(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Gather `(batch, crops, side)` rows and columns of each image, as `(batch, crops, 3, side, side)`."""
    owners = torch.arange(len(images))[:, None, None, None]
    return images[owners, :, rows[..., None], columns[..., None, :]].movedim(-1, 2)


def shifted_and_mirrored(images: Tensor, draws: Draws, max_shift: int, mirror: bool) -> Tensor:
    """Move each image by up to `max_shift` pixels each way, reflecting its edge, and with `mirror` flip half."""
    drawn = torch.from_numpy(np.stack([each.integers([2 * max_shift + 1] * 2 + [1 + mirror]) for each in draws]))
    rows, columns = (drawn[:, axis, None, None] + torch.arange(images.size(-1)) for axis in (0, 1))
    columns = torch.where(drawn[:, 2, None, None] == 1, columns.flip(-1), columns)
    return _cut(functional.pad(images, [max_shift] * 4, mode="reflect"), rows, columns)[:, 0]


def rotations(images: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Show each image in all four rotations (Gidaris et al. 2018).

    Returns:
        `(4 * batch, 3, size, size)`, and the number of quarter turns anticlockwise, `(4 * batch,)`.
    """
    turns = range(len(ROTATIONS))
    turned = torch.stack([images.rot90(each, (2, 3)) for each in turns], 1)
    return turned.flatten(0, 1), torch.tensor(turns).repeat(len(images))


def patch_layout(size: int) -> tuple[int, int, int]:
    """Return the side of a patch, the gap to its neighbour, and how far either may jitter, in pixels.

    The three are as the 96, 48 and 7 pixels of Doersch et al. 2015. Even after the jitter, two patches never touch.
    """
    side = 5 * size // 16
    return side, side // 2, round(side * 7 / 96)


def patch_corners(draws: np.random.Generator, size: int) -> np.ndarray:
    """Place a pair for each of the `NEIGHBORS` anywhere in an image. Return `(8, 2, 2)`: pair, patch, top and left."""
    side, gap, jitter = patch_layout(size)
    steps = np.array(list(NEIGHBORS.values()))
    corners = np.stack([0 * steps, (side + gap) * steps], 1) + draws.integers(-jitter, jitter + 1, (len(steps), 2, 2))
    corners -= corners.min(1, keepdims=True)
    return corners + draws.integers(size - side + 1 - corners.max(1, keepdims=True))


def patch_pairs(images: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Cut a pair of patches for each of the eight places that the second can have (Doersch et al. 2015, section 3.1).

    The gap and the jitter keep a network from following lines across an edge. A lens shifts colours against each
    other by an amount that betrays the place in the image, so each patch keeps one channel, without its mean, and has
    faint noise in the other two. The paper cuts its pairs from one grid, and also blurs some patches.

    Returns:
        `(8 * batch, 2, 3, side, side)`, and the index of each second patch among the `NEIGHBORS`, `(8 * batch,)`.
    """
    size = images.size(-1)
    corners = torch.from_numpy(np.stack([patch_corners(each, size) for each in draws])).flatten(1, 2)
    patches = _cut(images, *(corners[..., axis, None] + torch.arange(patch_layout(size)[0]) for axis in (0, 1)))
    channels = np.stack([each.integers(3, size=patches.size(1)) for each in draws])
    noise = np.stack([each.standard_normal(patches.shape[1:], np.float32) for each in draws])
    is_kept = functional.one_hot(torch.from_numpy(channels), 3)[..., None, None]  # (batch, 16, 3, 1, 1)
    kept = (patches - patches.mean((3, 4), keepdim=True)) * is_kept
    spread = kept.sum(2, keepdim=True).std((3, 4), keepdim=True)
    shown = kept + _DROPPED_NOISE * spread * torch.from_numpy(noise) * (1 - is_kept)
    return shown.unflatten(1, (-1, 2)).flatten(0, 1), torch.arange(len(NEIGHBORS)).repeat(len(images))


def greys(images: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """Take the colour out of each image, and name that of each small cell as a class (Zhang et al. 2016).

    The paper bins the a and b of CIELAB, and gives rare colours more weight. These are Cb and Cr, all alike.

    Returns:
        Three equal channels of luma, `(batch, 3, size, size)`, and the classes, `(batch, cells, cells)`.
    """
    luma = torch.einsum("c,bchw->bhw", torch.tensor(_LUMA), images)
    cells = functional.adaptive_avg_pool2d(images, images.size(-1) // COLOR_CELL)
    chroma = torch.einsum("kc,bchw->kbhw", torch.tensor(_CHROMA), cells)
    blue, red = ((chroma / _CHROMA_STEP).round().long() + CHROMA_BINS // 2).clamp(0, CHROMA_BINS - 1)
    return luma[:, None].expand_as(images).contiguous(), blue * CHROMA_BINS + red


PRETEXT_VIEWS: dict[str, Callable[[Tensor, Draws], tuple[Tensor, Tensor]]] = {
    ROTATION: rotations,
    RELATIVE_POSITION: patch_pairs,
    COLORIZATION: greys,
}
