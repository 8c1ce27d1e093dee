"""The batches of a convolutional network: images with their classes, or with the labels of a pretext task."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_reprlearn.data.seeded_collator import DrawingCollator
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.images import Pixels, read_image
from hf_reprlearn.models.cnn import CnnConfig
from hf_reprlearn.ops.chain import UNKNOWN_INDEX
from hf_reprlearn.options import option
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.images.views import PRETEXT_VIEWS, shifted_and_mirrored

_PIXELS_AT_ONCE = 2**15  # more would not stay in a CPU's cache


@dataclass(kw_only=True)
class Augmentation:
    """How training images are varied."""

    max_shift: float = option("Move a training image by up to this share of its side, such as 0.125.", 0.0)
    mirror: bool = option("Flip half of the training images from left to right. Not for letters or digits.", False)

    def __post_init__(self) -> None:
        if not 0 <= self.max_shift <= 0.5:
            raise UserError(f"--max_shift {self.max_shift} is a share of the side. Give 0 to 0.5, such as 0.125.")


def pixel_values(images: Sequence[Pixels]) -> Tensor:
    """Stack images as `(batch, 3, size, size)`, from -1 to 1, as a saved model's image processor does."""
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 127.5 - 1


def pixels_of(row: Mapping[str, Any], size: int) -> Pixels:
    """Return the `pixels` that a reader has stored in a row, or else read its `image`."""
    if "pixels" in row:
        if (side := math.isqrt(len(row["pixels"]) // 3)) != size:
            raise UserError(
                f"These images were read at a side of {side} pixels, and the model's is {size}. Pass image_size={size} "
                "to load_corpus."
            )
        return np.frombuffer(row["pixels"], np.uint8).reshape(size, size, 3)
    return read_image(row["image"], size)


def in_batches(items: Any, size: int) -> Iterator[list[Any]]:
    """Group images of this side for prediction."""
    return in_groups(items, max(_PIXELS_AT_ONCE // size**2, 4))


class ImageCollator(DrawingCollator):
    """Batches images for a classifier or a pretext task.

    Args:
        config: The model's config, which has the size of the images, and the pretext task or the classes.
        max_shift: Move each image by up to this share of its side.
        mirror: Flip half of the images from left to right.
    """

    def __init__(self, config: CnnConfig, max_shift: float = 0.0, mirror: bool = False) -> None:
        self.size, self.pretext = config.image_size, config.head
        self.ids = {name: index for index, name in enumerate(config.labels)}
        self.augmentation = Augmentation(max_shift=max_shift, mirror=mirror)

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has an `image`, such as a path or a Pillow image, or the `pixels` that `load_corpus` gives. For a
                classifier it also has a `label`, the name or the id of its class. A pretext task makes its own labels.

        Returns:
            `pixel_values`, `(batch, 3, image_size, image_size)`, and `labels`, `(batch,)`. A pretext task has the
                shapes that `CnnForPreTraining.forward` describes.
        """
        images, draws = pixel_values([pixels_of(row, self.size) for row in rows]), list(map(self.draws, rows))
        if (varied := self.augmentation) != Augmentation():
            images = shifted_and_mirrored(images, draws, round(varied.max_shift * self.size), varied.mirror)
        if self.pretext is not None:
            images, labels = PRETEXT_VIEWS[self.pretext](images, draws)
        else:
            given = [row["label"] for row in rows]
            labels = torch.tensor([self.ids.get(it, UNKNOWN_INDEX) if isinstance(it, str) else int(it) for it in given])
        return {"pixel_values": images, "labels": labels}
