"""Image files, and folders of them. Pillow is imported only when an image is read."""

import io
import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError, needing_extra
from hf_reprlearn.formats.class_folders import FileTable, entries
from hf_reprlearn.formats.files import explaining_read_errors
from hf_reprlearn.formats.table import Row, Table
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)

Pixels = NDArray[np.uint8]
"""An RGB image, `(height, width, 3)`."""

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".heic", ".heif"),
}

METADATA_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
"""The tables that describe a folder's images in the Hub's `imagefolder` layout."""

MAX_PIXELS = 120_000_000
"""The largest image that is decoded. A small file can declare a size that would fill the memory."""

_FROM_16_BITS = 257  # 65535 / 255


def is_image_name(path: str | os.PathLike[str]) -> bool:
    """Say whether a file is named like an image."""
    return Path(path).suffix.lower() in SUFFIXES


def printable(name: str) -> str:
    """Put a question mark for each byte of a file's name that is not valid Unicode."""
    return name.encode(errors="replace").decode()


def image_files(folder: Path) -> list[Path]:
    """List the images in a folder and below it, by their paths as strings. Other visible files are reported."""
    images, others = list[Path](), list[str]()
    for path in _files_below(folder, ()):
        if is_image_name(path):
            images.append(path)
        elif path.name not in METADATA_NAMES:
            others.append(path.relative_to(folder).as_posix())
    if not images:
        found = f", only {listed(others)}" if others else ""
        raise UserError(f"{folder} has no image{found}. Name a folder of unpacked files such as .png or .jpg.")
    if others:
        logger.warning("%s: files that are not named like images are left out: %s.", folder, listed(others))
    return sorted(images, key=Path.as_posix)


def _files_below(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links to folders are followed, unless they lead back up."""
    if (real := folder.resolve()) not in above:
        for path in entries(folder):
            yield from _files_below(path, (*above, real)) if path.is_dir() else [path]


def open_image_folder(folder: Path, files: Sequence[Path]) -> Table:
    """Make a row of each image: its path in the folder as `image`, and as `label` any sub-folder that it is under."""

    def read(_: list[str]) -> Iterator[Row]:
        for number, path in enumerate(files):
            name = path.relative_to(folder)
            yield Row(number, {"image": name.as_posix(), "label": name.parts[0] if name.parent.name else None})

    columns = ["image", "label"] if any(path.parent != folder for path in files) else ["image"]
    return FileTable(source=str(folder), columns=columns, read=read, unit="file", format="folders", files=files)


def read_image(image: Any, size: int) -> Pixels:
    """Turn an image upright, scale its shorter side to `size`, and cut out the central square.

    Args:
        image: A path, a file's bytes, the `{"bytes", "path"}` of a `datasets.Image`, a Pillow image, or an array of
            uint8 in the shape `(height, width)` or `(height, width, channels)`.
        size: The side of the result, in pixels.

    Returns:
        `(size, size, 3)` RGB values. What is transparent becomes white, and of several frames the first is read.
    """
    with needing_extra("images", "Reading an image"):
        from PIL import Image
    name = "The image"
    if isinstance(image, Mapping) and (image.get("bytes") or image.get("path")):
        name, image = image.get("path") or name, image.get("bytes") or image["path"]
    if isinstance(image, bytes):
        return _square(io.BytesIO(image), size, name)
    if isinstance(image, str | os.PathLike) and str(image).strip() and "\0" not in str(image):
        with explaining_read_errors(image), Path(image).expanduser().open("rb") as file:
            return _square(file, size, str(image))
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
            raise UserError(
                f"An array of {image.dtype} in the shape {image.shape} is no image. Give uint8 from 0 to 255, in the "
                "shape (height, width), or (height, width, 3) for colours. If the channels come first, use "
                "array.transpose(1, 2, 0). If these are several grey images, use list(array)."
            )
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    if not isinstance(image, Image.Image):
        raise UserError(f"{image!r:.60} is no image. Give a file's path, a Pillow image, or an array of uint8.")
    return _square(image, size, name)


def _square(source: Any, size: int, name: str) -> Pixels:
    """The geometry is that of transformers' `resize` and `center_crop`, but only what is kept is scaled."""
    from PIL import Image

    image, ends = _decoded(source, name), []
    for side in image.size:
        scaled = size * side // min(image.size)
        start = (scaled - size) // 2
        ends.append((start * side / scaled, (start + size) * side / scaled))
    (left, right), (top, bottom) = ends
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, (left, top, right, bottom)))


def _decoded(source: Any, name: str) -> Any:
    """Decode a file or a Pillow image, upright and in RGB. Only the formats of `SUFFIXES` are tried."""
    from PIL import Image, ImageOps

    too_large = UserError(f"{name} has more than {MAX_PIXELS:,} pixels, which is the limit. Scale it down.")
    formats = sorted({kind for suffix, kind in Image.registered_extensions().items() if suffix in SUFFIXES})
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = source if isinstance(source, Image.Image) else Image.open(source, formats=formats)
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            return _as_rgb(ImageOps.exif_transpose(image), name, image.format)
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except Image.UnidentifiedImageError as error:
        raise UserError(f"{name} is no image in a format that Pillow reads. Save it as PNG or JPEG.") from error
    except Exception as error:  # each of Pillow's decoders has exceptions of its own
        raise UserError(f"{name} cannot be read as an image: {str(error).rstrip('.')}. Replace it.") from error


def _as_rgb(image: Any, name: str, format: str | None) -> Any:
    """Pillow's own conversion would clip 16-bit values at 255, and show what lies under transparent pixels."""
    from PIL import Image

    if image.mode[0] in "IF":
        if image.mode == "F" or (image.mode == "I" and format not in ("PNG", "PPM")):  # their "I" holds 16 bits
            raise UserError(
                f"{name} has 32-bit pixels or signed ones, which do not say what is white. Save it with 8 or 16 bits, "
                "unsigned."
            )
        image = Image.fromarray((np.asarray(image) / _FROM_16_BITS).round().astype(np.uint8))
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
