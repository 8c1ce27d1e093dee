"""Image files and folders as people have them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from hf_reprlearn import UserError
from hf_reprlearn.formats.images import MAX_PIXELS, image_files, read_image
from tests.image_support import picture

SQUARE = picture("red", height=16, width=16)
ORIENTATION = 0x0112
# How a camera stores an upright image under each value of the EXIF tag.
STORED = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def saved(image, kind="PNG", **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "PPM"])
def test_every_form_of_an_image_gives_its_pixels(kind, tmp_path):
    (path := tmp_path / "misnamed.JPG").write_bytes(content := saved(SQUARE, kind))
    cells = {"bytes": content, "path": None}, {"bytes": None, "path": str(path)}
    for image in (path, str(path), content, *cells, Image.open(io.BytesIO(content)), SQUARE):
        np.testing.assert_array_equal(read_image(image, 16), SQUARE)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_image_is_turned_upright(orientation, kind):
    wide, exif = picture("red", height=16, width=32), Image.Exif()
    exif[ORIENTATION] = orientation
    wide[:, :16] //= 2
    content = saved(STORED[orientation](wide), kind, exif=exif, quality=100, subsampling=0)
    np.testing.assert_allclose(read_image(content, 16).astype(int), wide[:, 8:24], atol=4 * (kind == "JPEG"))


def test_every_mode_gives_the_colours_that_a_viewer_shows():
    grey, hidden = SQUARE[..., 0], np.dstack([SQUARE, np.zeros((16, 16), np.uint8)])
    palette = Image.fromarray(SQUARE).quantize(8)
    colours = np.reshape(palette.getpalette(), (-1, 3))[np.asarray(palette)]
    for content, expected in (
        (saved(grey), grey[..., None]),
        (saved(grey.astype(np.uint16) * 257), grey[..., None]),
        (saved(grey.astype(np.uint16) * 257, "TIFF"), grey[..., None]),
        (b"P5 16 16 65535 " + (grey.astype(int) * 257).astype(">u2").tobytes(), grey[..., None]),
        (saved(grey > 128), 255 * (grey > 128)[..., None]),
        (saved(hidden), 255),
        (saved(palette, "GIF"), colours),
        (saved(palette, transparency=0), np.where(np.asarray(palette)[..., None] == 0, 255, colours)),
        (saved(Image.fromarray(SQUARE).convert("CMYK"), "TIFF"), SQUARE),
    ):
        np.testing.assert_array_equal(read_image(content, 16), np.broadcast_to(expected, SQUARE.shape))


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 3)])
def test_any_shape_becomes_the_square(shape):
    np.testing.assert_array_equal(read_image(np.full(shape, 7, np.uint8), 16), np.full((16, 16, 3), 7))


def declaring(side):
    content = saved(SQUARE)
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is no image in a format that Pillow reads"),
        (b"<html>Not found</html>", "is no image in a format that Pillow reads"),
        (saved(SQUARE, "PCX"), "is no image in a format that Pillow reads"),
        (saved(SQUARE)[:200], "cannot be read as an image: .*truncated"),
        (saved(SQUARE[..., 0].astype(np.float32), "TIFF"), "has 32-bit pixels"),
        (saved(SQUARE[..., 0].astype(np.int32), "TIFF"), "has 32-bit pixels"),
        (declaring(11_000), f"has more than {MAX_PIXELS:,} pixels"),
        (declaring(50_000), f"has more than {MAX_PIXELS:,} pixels"),
    ],
    ids=["empty", "text", "unlisted", "cut", "float", "integer", "large", "huge"],
)
@pytest.mark.filterwarnings("error")
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(UserError, match=rf"bad\.png {message}"):
        read_image(tmp_path / "bad.png", 16)


@pytest.mark.parametrize("value", [SQUARE / 255, SQUARE.transpose(2, 0, 1), SQUARE[:0], 3, " "], ids=lambda _: "")
def test_what_is_no_image_is_refused(value):
    with pytest.raises(UserError, match="is no image"):
        read_image(value, 16)


def test_a_folder_gives_its_images_in_order_and_reports_other_visible_files(tmp_path, caplog):
    images = ["B.JPG", "a-b/g.png", "a.png", "a/deep/c.Png", "a/d.webp", "é 1.jpeg"]
    for name in (*images, ".DS_Store", "._B.JPG", ".cache/e.png", "__MACOSX/f.png", "a/Thumbs.db", "a/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "@eaDir").mkdir()
    (tmp_path / "@eaDir/thumbnail.jpg").touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in image_files(tmp_path)] == sorted(images)
    assert "left out: 'a/notes.txt'." in caplog.text


def test_a_folder_without_images_says_what_it_has(tmp_path):
    (tmp_path / "train.tar.gz").touch()
    with pytest.raises(UserError, match=r"has no image, only 'train.tar.gz'.* unpacked"):
        image_files(tmp_path)
