"""The labels of each pretext task are true of its inputs, and the patches give no shortcut."""

import numpy as np
import pytest
import torch
from PIL import Image

from hf_reprlearn import CnnConfig, CnnForPreTraining, ImageCollator
from hf_reprlearn.tasks.images import views
from hf_reprlearn.tasks.images.collator import pixel_values

NOISE = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)


def collated(head, images, seeds=None, **augmentation):
    """Return the inputs, and the names of their labels."""
    config = CnnConfig(head=head)
    CnnForPreTraining.adapt_config(config)
    rows = [{"image": image, "seed": seed} for seed, image in zip(seeds or range(len(images)), images, strict=True)]
    batch = ImageCollator(config, **augmentation)(rows)
    return batch["pixel_values"], np.array(config.labels)[batch["labels"]]


def test_a_rotation_is_the_one_that_pillow_makes():
    images, names = collated("rotation", [NOISE, NOISE[::-1]])
    originals = [NOISE] * 4 + [NOISE[::-1]] * 4
    expected = [
        np.asarray(Image.fromarray(each).rotate(int(name))) for each, name in zip(originals, names, strict=True)
    ]
    assert torch.equal(images, pixel_values(expected))
    assert len(set(names)) == 4


def place_of(patch):
    """Search NOISE for a patch's one strong channel, without its mean."""
    channel = int(patch.std((1, 2)).argmax())
    windows = np.lib.stride_tricks.sliding_window_view(NOISE[..., channel] / 127.5, patch.shape[1:])
    errors = np.abs(windows - windows.mean((2, 3), keepdims=True) - patch[channel].numpy()).max((2, 3))
    ((top, left),) = np.argwhere(errors < 1e-5)
    return np.array([top, left]), channel


def test_a_pair_lies_as_its_label_says_with_a_gap_that_varies_and_channels_of_its_own():
    pairs, names = collated("relative_position", [NOISE] * 10)
    side, gaps, channels = pairs.size(-1), set(), set()
    for pair, name in zip(pairs, names, strict=True):
        (first, own), (second, other) = map(place_of, pair)
        steps = np.array([("below" in name) - ("above" in name), ("right" in name) - ("left" in name)])
        assert np.array_equal(np.sign(second - first) * (abs(second - first) > side / 2), steps)
        gaps |= set(abs(second - first)[steps != 0] - side)
        channels.add((own, other))
    assert (len(set(names)), gaps, len(channels)) == (8, {3, 4, 5, 6, 7}, 9)
    spreads = pairs.std((3, 4)).sort(2).values
    assert (spreads[..., 1] < 0.02 * spreads[..., 2]).all() and (spreads[..., 0] > 0).all()


def test_a_patch_does_not_show_its_brightness_or_tint():
    dark = NOISE // 2
    tinted = dark + np.array([90, 0, 40], np.uint8)
    torch.testing.assert_close(collated("relative_position", [tinted])[0], collated("relative_position", [dark])[0])


@pytest.mark.parametrize("size", [16, 17, 21, 22, 33, 96, 224])
def test_patches_of_any_size_stay_inside_and_apart(size):
    side, draws = views.patch_layout(size)[0], np.random.default_rng(0)
    corners = np.concatenate([views.patch_corners(draws, size) for _ in range(100)])
    assert corners.min() == 0 and corners.max() == size - side
    assert abs(corners[:, 0] - corners[:, 1]).max(1).min() > side


def test_greys_and_colours_are_those_of_pillows_ycbcr():
    cells = np.random.default_rng(0).integers(70, 190, size=(8, 8, 3), dtype=np.uint8)
    images, names = collated("colorization", [cells.repeat(4, 0).repeat(4, 1)])
    luma, *chroma = np.asarray(Image.fromarray(cells).convert("YCbCr"), float).transpose(2, 0, 1)
    assert torch.equal(images, images[:, :1].expand_as(images))
    np.testing.assert_allclose((images[0, 0, ::4, ::4] + 1) * 127.5, luma, atol=1.5)
    bins = np.array([[int(part[2:]) for part in name.split()] for name in names.ravel()]).T.reshape(2, 8, 8)
    np.testing.assert_allclose(bins, np.clip((np.array(chroma) - 128) / 10.2, -4, 4), atol=0.65)


def test_augmentation_makes_every_shift_and_mirror_image_and_nothing_else():
    padded = np.pad(NOISE, [(1, 1), (1, 1), (0, 0)], "reflect")
    crops = [padded[top : top + 32, left : left + 32] for top in range(3) for left in range(3)]
    for mirror in (False, True):
        expected = pixel_values(crops + [crop[:, ::-1] for crop in crops] * mirror)
        found = collated("rotation", [NOISE] * 120, max_shift=1 / 32, mirror=mirror)[0][::4]
        assert {each.numpy().tobytes() for each in found} == {each.numpy().tobytes() for each in expected}


@pytest.mark.parametrize("head", views.PRETEXT_VIEWS)
def test_an_images_views_depend_on_its_seed_and_not_on_its_batch(head):
    varied = {"max_shift": 0.25, "mirror": True}
    alone, both = collated(head, [NOISE], [5], **varied)[0], collated(head, [NOISE, NOISE], [4, 5], **varied)[0]
    torch.testing.assert_close(both[len(alone) :], alone)
    assert not torch.allclose(both[: len(alone)], alone)
