"""Small images whose class and whose upright side can be learnt."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

COLOURS = {"blue": (40, 60, 220), "green": (40, 200, 60), "red": (220, 50, 40)}


def picture(label, seed=0, height=20, width=24):
    """Return `(height, width, 3)` noisy pixels in a class's colour, which fade from the top to the bottom."""
    light = np.linspace(1, 0.3, height)[:, None, None] * COLOURS[label]
    return (light + np.random.default_rng(seed).integers(30, size=(height, width, 3))).astype(np.uint8)


def write_classes(folder, count=8, seed=0):
    """Write a sub-folder of `count` images for each class."""
    for label in COLOURS:
        (folder / label).mkdir(parents=True)
        for at in range(count):
            Image.fromarray(picture(label, seed + at)).save(folder / label / f"{at:02}.png")
    return folder


def write_splits(folder):
    write_classes(folder / "train")
    write_classes(folder / "test", 3, seed=100)
    return folder


@functools.cache
def image_rows():
    """Return rows of `image`, a path that lasts as long as the process, and `label`. The classes take turns."""
    atexit.register(shutil.rmtree, folder := Path(tempfile.mkdtemp()), ignore_errors=True)
    paths = sorted(write_classes(folder, 12).glob("*/*"), key=lambda path: (path.name, path))
    return [{"image": str(path), "label": path.parent.name} for path in paths]
