"""Telling a folder of splits from a folder of classes, although `train` may name either."""

import re
from pathlib import Path

from hf_reprlearn.data.locations import SPLIT_NAMES
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.class_folders import subfolders
from hf_reprlearn.text.messages import listed

_SPLIT_OF_WORD = {word: split for split, words in SPLIT_NAMES.items() for word in words}
_SPLIT_OF_WORD |= {"training": "train", "testing": "test"}


def _named_like_splits(folder: Path) -> dict[str, list[Path]]:
    """Group the sub-folders whose names have a split's as a word, such as `Training` or `seg_test`."""
    found: dict[str, list[Path]] = {}
    for path in subfolders(folder):
        for split in {_SPLIT_OF_WORD.get(word, "") for word in re.findall("[a-z]+", path.name.lower())} - {""}:
            found.setdefault(split, []).append(path)
    return found


def split_folder(data_dir: Path, split: str) -> Path | None:
    """Find a split in `--data_dir`. If no sub-folder is named for a split, all of it is training data."""
    if not (found := _named_like_splits(data_dir)):
        return data_dir if split == "train" else None
    named = [path for paths in found.values() for path in paths]
    paths, others = found.get(split, []), [path for path in subfolders(data_dir) if path not in named]
    if len(found) == 1:
        may_be_classes = bool(others) or (not paths and len(named) > 1)
    else:  # a few of many names may have such a word by chance, as `bullet_train` and `test_tube` do
        may_be_classes = len(others) > len(named) and not any(path.name.lower() in _SPLIT_OF_WORD for path in named)
    if may_be_classes and (paths or split == "train"):
        doubtful = (paths or named)[0]
        raise UserError(
            f"{doubtful} may be a split, or a class like {(others or named[1:])[0].name}. In place of --data_dir, pass "
            f"--{split}_file {paths[0] if paths else 'FOLDER'} for the first, or --{split}_file {data_dir} for the "
            "second."
        )
    if len(paths) > 1:
        raise UserError(f"{data_dir} has both {paths[0].name} and {paths[1].name}. Choose with --{split}_file.")
    return paths[0] if paths else None


def refuse_splits(folder: Path, split: str) -> None:
    """Refuse a folder that is given as one split but holds several, or a model would learn from its test images."""
    found = _named_like_splits(folder)
    named = {path for paths in found.values() for path in paths}
    if len(found) > 1 and 2 * len(named) >= len(subfolders(folder)):
        raise UserError(
            f"{folder} holds the splits {listed(sorted(path.name for path in named))}. Pass it as --data_dir, or "
            f"name one of them with --{split}_file."
        )
