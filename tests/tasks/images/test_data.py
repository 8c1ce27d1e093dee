"""Folders, tables and data sets of images, and their splits."""

import json
import os
import shutil
import tarfile
from collections import Counter

import datasets
import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.training.recipe.plan import load_recipe
from tests.image_support import COLOURS, write_classes, write_splits


def splits_of(recipe="cifar10/classify", given=None, **keys):
    return load_recipe(recipe, keys, own_data=bool(given)).task.load_splits(0, given or {})


@pytest.fixture
def photos(tmp_path):
    return write_classes(tmp_path / "photos")


def test_a_folder_a_table_a_data_set_and_the_hubs_layout_give_the_same_examples(photos, tmp_path):
    paths = sorted(photos.glob("*/*"))
    lines = [f"{path.relative_to(photos)};{path.parent.name}" for path in paths]
    (photos / "metadata.csv").write_text("\r\n".join(["file_name;label", *lines]), "utf-8-sig")
    features = datasets.Features(photo=datasets.Image(), label=datasets.ClassLabel(names=list(COLOURS)))
    cells = {"photo": [{"bytes": path.read_bytes()} for path in paths], "label": [path.parent.name for path in paths]}
    dataset = datasets.Dataset.from_dict(cells, features)
    dataset.to_parquet(tmp_path / "hub/data/train-00000-of-00001.parquet")
    expected = splits_of(train_file=photos)
    assert Counter(expected.train["label"]) == dict.fromkeys(COLOURS, 8)
    for keys in (
        {"data_dir": photos},
        {"train_file": photos / "metadata.csv"},
        {"given": {"train": dataset}},
        {"given": {"train": dataset.to_iterable_dataset()}},
        {"dataset_name": str(tmp_path / "hub")},
        {"train_file": tmp_path / "hub/data/train-00000-of-00001.parquet", "image_column_name": "photo"},
    ):
        assert splits_of(**keys).digest == expected.digest, keys


def labels_of(data):
    return list(zip(data["name"], data["label"], strict=True))


@pytest.mark.parametrize("places", [["."], ["train", "test"], ["train/blue", "train/green", "train/red", "test"]])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_folders_metadata_gives_its_classes_wherever_it_lies(places, suffix, tmp_path):
    write_splits(tmp_path)
    for folder in map(tmp_path.joinpath, places):
        paths = sorted(folder.rglob("*.png"), reverse=True)
        rows = [{"file_name": str(path.relative_to(folder)), "label": f"n{path.stem}"} for path in paths]
        lines = map(json.dumps, rows) if suffix == "jsonl" else map(",".join, [rows[0], *map(dict.values, rows)])
        (folder / f"metadata.{suffix}").write_text("\n".join(lines))
    splits = splits_of(data_dir=tmp_path, validation_file=tmp_path / "test")
    for data, count in ((splits.train, 8), (splits.test, 3)):
        assert labels_of(data) == [(f"{name}/{at:02}.png", f"n{at:02}") for name in COLOURS for at in range(count)]


def test_metadata_from_windows_is_read_and_its_gaps_are_named(photos, caplog):
    (table := photos / "metadata.csv").write_text("file_name,label\nred\\00.png,a\n.\\blue\\01.png,b\n")
    data = load_corpus(photos, "image-classification")
    assert labels_of(data) == [("blue/01.png", "b"), ("red/00.png", "a")]
    assert "22 images that its metadata lacks" in caplog.text
    assert list(load_corpus(table, "image-classification")["checksum"]) == list(data["checksum"])[::-1]
    table.write_text("file_name,label\nred/00.png,a\nblue/gone.png,b\n")
    with pytest.raises(UserError, match=r"metadata\.csv, line 3: .*gone\.png"):
        splits_of(train_file=photos)
    (photos / "metadata.jsonl").touch()
    with pytest.raises(UserError, match="has both"):
        splits_of(train_file=photos)


def test_folders_that_spell_one_number_are_different_classes(photos):
    for old, new in zip(COLOURS, ("01", "1", "1.0"), strict=True):
        (photos / old).rename(photos / new)
    data = splits_of(train_file=photos).train
    assert list(data["label"]) == [name.split("/")[0] for name in data["name"]]


def test_splits_are_found_by_their_names_and_never_taken_for_classes(tmp_path):
    write_splits(tmp_path)
    (tmp_path / "train").rename(tmp_path / "Training")
    write_classes(tmp_path / "val", 2, seed=50)
    splits = splits_of(data_dir=tmp_path)
    assert (len(splits.train), len(splits.validation), len(splits.test)) == (24, 6, 9)
    assert "credit" not in splits.description  # these are not CIFAR-10's classes
    with pytest.raises(UserError, match="holds the splits"):
        splits_of("cifar10/rotation", train_file=tmp_path)


@pytest.mark.parametrize(
    "classes",
    [
        ["blue", "green", "train"],
        ["blue", "green", "test_tube"],
        ["test_failed", "test_passed"],
        ["ant", "bee", "bullet_train", "cat", "test_tube"],
    ],
    ids=" ".join,
)
def test_classes_that_are_named_like_splits_are_asked_about(classes, photos, tmp_path):
    for name in classes:
        shutil.copytree(photos / "red", tmp_path / "classes" / name)
    with pytest.raises(UserError, match=r"may be a split, or a class like .* --train_file \S+classes for the second"):
        splits_of(data_dir=tmp_path / "classes")
    assert splits_of(train_file=tmp_path / "classes").tags == set(classes)


def test_a_corrupt_file_is_named_or_skipped_with_its_label(photos, caplog):
    expected = splits_of(train_file=photos).digest
    (photos / "blue/03b.JPG").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(UserError, match=r"blue/03b\.JPG .* --skip_bad_rows"):
        splits_of(train_file=photos)
    assert splits_of(train_file=photos, skip_bad_rows=True).digest == expected
    assert "03b.JPG" in caplog.text


def test_a_table_names_the_line_of_a_missing_file(photos):
    (table := photos / "list.csv").write_text("image,label\nred/00.png,a\nred/gone.png,b\n")
    with pytest.raises(UserError, match=r"line 3: .*gone\.png"):
        splits_of(train_file=table)


def test_only_a_classifier_needs_every_image_in_a_class(photos):
    shutil.copy(photos / "red/00.png", photos / os.fsdecode(b"caf\xe9.png"))
    assert "caf?.png" in load_corpus(photos, "image-pretraining")["name"]
    with pytest.raises(UserError, match=r"\.png has no class"):
        splits_of(train_file=photos)
    with pytest.raises(UserError, match="has no sub-folders"):
        splits_of(train_file=photos / "red")


def test_a_limit_keeps_each_classs_share(photos):
    assert Counter(splits_of(train_file=photos, max_train_samples=9).train["label"]) == dict.fromkeys(COLOURS, 3)


def test_cifar10_is_known_by_its_classes(data_dir, tmp_path):
    with tarfile.open(data_dir / "cifar10/test.tar.gz") as archive:
        for member in archive.getmembers()[::20]:
            (path := tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    shutil.copytree(tmp_path / "test", tmp_path / "train")
    splits = splits_of(data_dir=tmp_path)
    assert (splits.description["name"], splits.description["test"]["sample_of"]) == ("cifar10", 10_000)
    assert set(Counter(splits.test["label"]).values()) == {10}
