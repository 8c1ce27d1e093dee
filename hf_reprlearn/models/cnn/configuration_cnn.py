"""The config of the convolutional network, and the classes of its pretext tasks."""

import json
import os
from pathlib import Path
from typing import Any

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.heads import TEXT_HEAD_KEYS
from hf_reprlearn.nn.convolutions import NORMALIZATIONS
from hf_reprlearn.storage.contents import IMAGE_PROCESSOR

IMAGE_CLASSIFICATION, IMAGE_PRETRAINING = "image-classification", "image-pretraining"
ROTATION, RELATIVE_POSITION, COLORIZATION = "rotation", "relative_position", "colorization"
IMAGE_SIZE, SMALLEST_IMAGE = 32, 16

ROTATIONS = ("0", "90", "180", "270")
"""Degrees anticlockwise."""

NEIGHBORS = {
    **{"above left": (-1, -1), "above": (-1, 0), "above right": (-1, 1)},
    **{"left": (0, -1), "right": (0, 1)},
    **{"below left": (1, -1), "below": (1, 0), "below right": (1, 1)},
}
"""Where the second patch of a pair can be, with its steps down and to the right."""

COLOR_CELL, CHROMA_BINS = 4, 9
"""A colour is predicted for each square with a side of so many pixels. Cb and Cr each have so many bins."""

_BINS = range(-(CHROMA_BINS // 2), CHROMA_BINS // 2 + 1)
PRETEXT_LABELS = {
    ROTATION: ROTATIONS,
    RELATIVE_POSITION: tuple(NEIGHBORS),
    COLORIZATION: tuple(f"Cb{blue:+d} Cr{red:+d}" for blue in _BINS for red in _BINS),
}
_BILINEAR = 2


@strict
class CnnConfig(ReprlearnConfig):
    """The shape of a convolutional network.

    For a pretext task, `head` is "rotation", "relative_position" or "colorization".

    Args:
        image_size: The side of the square that images are scaled and cut to. No weight depends on it.
        hidden_sizes: The channels of each block. Every block halves the sides of its input.
        block_depth: The convolutions in a block. The first block, whose maps are the largest, has one.
        normalization: "group" normalises each image alone. "batch" learns faster, but in training an image's result
            depends on its batch, so accumulated gradients and several processes do not equal one large batch.
        pooled_size: An image's vector holds the last block's mean in each cell of a grid with this side.
    """

    model_type = "reprlearn-cnn"
    reads_text = False
    input_kind = "images"
    minimums = {"image_size": SMALLEST_IMAGE, "block_depth": 1, "pooled_size": 1}
    not_in_recipes = {*ReprlearnConfig.not_in_recipes, *TEXT_HEAD_KEYS, "image_size"}

    image_size: int = IMAGE_SIZE
    hidden_sizes: list[int] | tuple[int, ...] = (32, 64, 128)
    block_depth: int = 2
    normalization: str = "group"
    pooled_size: int = 2

    def validate_shape(self) -> None:
        self.check_choices(head=PRETEXT_LABELS, normalization=NORMALIZATIONS)
        if min(self.hidden_sizes, default=0) < 1:
            raise ValueError(f"hidden_sizes={self.hidden_sizes} needs one or more widths, such as [32, 64, 128].")

    @property
    def hidden_size(self) -> int:
        """The channels of the encoder's output."""
        return self.hidden_sizes[-1]

    @property
    def vector_size(self) -> int:
        """The numbers in an image's vector, the encoder's `pooler_output`."""
        return self.hidden_size * self.pooled_size**2

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        """Save the config, and beside it a stock image processor that makes the model's `pixel_values`."""
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        processor = {
            "image_processor_type": "ViTImageProcessor",
            **dict.fromkeys(("do_convert_rgb", "do_resize", "do_center_crop", "do_rescale", "do_normalize"), True),
            "size": {"shortest_edge": self.image_size},
            "crop_size": {"height": self.image_size, "width": self.image_size},
            "resample": _BILINEAR,
            "rescale_factor": 1 / 255,
            **{key: [0.5] * 3 for key in ("image_mean", "image_std")},
        }
        Path(save_directory, IMAGE_PROCESSOR).write_text(f"{json.dumps(processor, indent=2)}\n", encoding="utf-8")
        super().save_pretrained(save_directory, *args, **kwargs)
