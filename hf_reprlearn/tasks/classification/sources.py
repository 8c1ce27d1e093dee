"""Labelled texts that are not one table in one file: folders, `seq.in` with `label`, and one file of all splits."""

from itertools import chain
from pathlib import Path

from hf_reprlearn.data.locations import SPLIT_NAMES, data_folder, find_file
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.class_folders import holds_classes, open_class_folders, subfolders
from hf_reprlearn.formats.intent_files import file_in, intent_folder, open_intents
from hf_reprlearn.formats.json_pairs import has_pairs, open_pairs
from hf_reprlearn.formats.table import Table
from hf_reprlearn.tasks.classification.arguments import LabelledArguments

_ALL_SPLITS = "data_full.json"  # CLINC150's
_SPLIT_FOLDERS = frozenset(chain(*SPLIT_NAMES.values()))


def open_source(path: Path, split: str, arguments: LabelledArguments) -> Table | None:
    """Open a split in one of these layouts. Return None for any other file."""
    if folder := intent_folder(path):
        return open_intents(folder, arguments.encoding)
    if path.is_dir():
        if {"train", "test"} <= {each.name.lower() for each in subfolders(path)} <= _SPLIT_FOLDERS:
            raise UserError(f"{path} has a folder for each split. Pass it as --data_dir, or name one of those.")
        return open_class_folders(path, arguments.encoding)
    if has_pairs(path, arguments.encoding):
        return open_pairs(path, arguments.encoding, SPLIT_NAMES[split.partition("_")[0]], arguments.out_of_scope)
    return None


def find_source(data_dir: str | Path, split: str) -> Path | None:
    """Find a split in a `--data_dir` that has no file `train.*`. A folder without any splits is the training data."""
    if find_file(data_dir, "train", None):
        return None
    root = data_folder(data_dir, split)
    folders = subfolders(root)
    named = [each for each in folders if each.name.lower() in _SPLIT_FOLDERS]
    if len(named) == 1 and not intent_folder(named[0]) and holds_classes(root):
        return root if split == "train" else None  # a class such as `dev`: a split would hold folders, and not texts
    own = [each for each in named if each.name.lower() in SPLIT_NAMES[split]]
    if len(own) > 1:
        raise UserError(f"--data_dir {data_dir} has both {own[0].name} and {own[1].name}. Choose with --{split}_file.")
    if found := (own[0] if own else file_in(root, _ALL_SPLITS)):
        return found
    return root if split == "train" and not named and (intent_folder(root) or holds_classes(root)) else None
