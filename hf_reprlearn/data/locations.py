"""Finding the splits of a data set in a folder or on the Hub, whatever the task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import datasets

from hf_reprlearn.data.benchmark import BENCHMARKS
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.storage.claims import check_not_output
from hf_reprlearn.storage.scratch import scratch_folder

SPLIT_NAMES = {"train": ("train",), "validation": ("validation", "dev", "valid", "val"), "test": ("test",)}


def canonical_split(name: str) -> str:
    """Return "train", "validation" or "test"."""
    for split, names in SPLIT_NAMES.items():
        if name in names:
            return split
    raise UserError(f"There is no split {name!r}. Use train, validation or test.{suggestion(str(name), SPLIT_NAMES)}")


def given_splits(given: Mapping[str, Any]) -> dict[str, Any]:
    """The splits that a caller holds in memory, by their canonical names."""
    return {canonical_split(name): data for name, data in given.items() if data is not None}


def require_dataset(data: object, split: str) -> None:
    if not isinstance(data, datasets.Dataset | datasets.IterableDataset):
        raise UserError(f"The {split} data is a {type(data).__name__}. Pass a datasets.Dataset.")


def short_name(dataset_name: str) -> str:
    """A Hub id as it is, or only the last part of a local folder's path."""
    path = Path(dataset_name)
    return path.resolve().name if path.exists() else dataset_name


def data_folder(data_dir: str | Path, split: str) -> Path:
    folder = Path(data_dir).expanduser()
    if not folder.is_dir():
        raise UserError(f"--data_dir {data_dir} is not a folder. Check the path, or name a file with --{split}_file.")
    return folder


def find_file(data_dir: str | Path, split: str, original_files: Mapping[str, str] | None) -> Path | None:
    """Find a split's file, plain or gzipped: a benchmark's original, or without a benchmark one named for the split."""
    folder = data_folder(data_dir, split)
    if original_files is not None:
        if split not in original_files:
            return None
        for name in (original_files[split], f"{original_files[split]}.gz"):
            if (folder / name).is_file():
                return folder / name
        raise UserError(
            f"--data_dir {data_dir} has no {original_files[split]}, plain or gzipped. Name the folder that holds "
            f"{', '.join(original_files.values())}, or name other files with --{split}_file."
        )
    files = {path.name for path in folder.iterdir() if path.name.split(".")[0].lower() in SPLIT_NAMES[split]}
    gzipped_copies = {f"{name}.gz" for name in files}
    names = sorted(name for name in files - gzipped_copies if (folder / name).is_file())
    if len(names) > 1:
        raise UserError(f"--data_dir {data_dir} has both {names[0]} and {names[1]}. Choose with --{split}_file.")
    return folder / names[0] if names else None


def load_hub_splits(
    hub_id: str, config: str | None, revision: str | None, streaming: bool = False
) -> dict[str, datasets.Dataset | datasets.IterableDataset]:
    """Load a Hub data set, or a local folder laid out like one, and key its splits by their canonical names."""
    cache_dir = None
    if (folder := Path(hub_id)).is_dir():
        cache_dir = str(scratch_folder())  # the usual cache would keep a copy of the user's text, open to all
        for path in folder.rglob("*"):
            check_not_output(path)
    try:
        loaded = datasets.load_dataset(hub_id, config, revision=revision, streaming=streaming, cache_dir=cache_dir)
    except Exception as error:  # the network, the Hub client, Arrow and `datasets` each have their own exceptions
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        raise UserError(
            f"The data set {hub_id} could not be loaded: {reason.rstrip('.')}. Check --dataset_name and the "
            f"connection, or use local files with --data_dir or --train_file.{suggestion(hub_id, BENCHMARKS)}"
        ) from error
    return {split: loaded[name] for split, names in SPLIT_NAMES.items() for name in reversed(names) if name in loaded}
