"""Finding the splits of a data set in a folder or on the Hub, whatever the task."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import datasets

from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.storage.claims import check_not_output
from hf_reprlearn.storage.scratch import scratch_folder

SPLIT_NAMES = {"train": ("train",), "validation": ("validation", "dev", "valid", "val"), "test": ("test",)}


class MissingFile(UserError):
    """`--data_dir` lacks one of a benchmark's files."""


def canonical_split(name: str) -> str:
    """Return "train", "validation" or "test" for any of their usual names, such as "dev"."""
    for split, names in SPLIT_NAMES.items():
        if name in names:
            return split
    raise UserError(f"There is no split {name!r}. Use train, validation or test.{suggestion(str(name), SPLIT_NAMES)}")


def short_name(dataset_name: str) -> str:
    """Return a Hub id as it is, or only the last part of a local folder's path."""
    path = Path(dataset_name)
    return path.resolve().name if path.exists() else dataset_name


def data_folder(data_dir: str | Path, split: str) -> Path:
    folder = Path(data_dir).expanduser()
    if not folder.is_dir():
        raise UserError(f"--data_dir {data_dir} is not a folder. Check the path, or name a file with --{split}_file.")
    return folder


def find_file(data_dir: str | Path, split: str, benchmark: Benchmark | None) -> Path | None:
    """Find a split's file, plain or gzipped: a benchmark's original, or without a benchmark one named for the split."""
    folder = data_folder(data_dir, split)
    if benchmark is not None:
        names = benchmark.files.get(split, ())
        paths = (path for name in names for pattern in (name, f"{name}.gz") for path in sorted(folder.glob(pattern)))
        if (found := next(filter(Path.is_file, paths), None)) or not names:
            return found
        raise MissingFile(
            f"--data_dir {data_dir} has no {names[0]} of {benchmark.name}, plain or gzipped. Name the folder that "
            f"holds it, or name another file with --{split.partition('_')[0]}_file. For a folder of your own splits, "
            "pass --dataset_name null."
        )
    files = {path.name for path in folder.iterdir() if path.name.split(".")[0].lower() in SPLIT_NAMES[split]}
    gzipped_copies = {f"{name}.gz" for name in files}
    own = sorted(name for name in files - gzipped_copies if (folder / name).is_file())
    if len(own) > 1:
        raise UserError(f"--data_dir {data_dir} has both {own[0]} and {own[1]}. Choose with --{split}_file.")
    return folder / own[0] if own else None


def load_hub_splits(
    hub_id: str, config: str | None, revision: str | None, streaming: bool = False, known_names: Collection[str] = ()
) -> dict[str, datasets.Dataset | datasets.IterableDataset]:
    """Load a Hub data set, or a local folder laid out like one, and key its splits by their canonical names.

    If it fails to load, the nearest of `known_names` is suggested.
    """
    options: dict[str, Any] = {"revision": revision, "streaming": streaming}
    if (folder := Path(hub_id)).is_dir():
        options["cache_dir"] = str(scratch_folder())  # the usual cache would keep the user's text, readable by all
        for path in folder.rglob("*"):
            check_not_output(path)
    try:
        loaded = datasets.load_dataset(hub_id, config, **options)
    except Exception as error:  # the network, the Hub client, Arrow and `datasets` each have their own exceptions
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        raise UserError(
            f"The data set {hub_id} could not be loaded: {reason.rstrip('.')}. Check --dataset_name and the "
            f"connection, or use local files with --data_dir or --train_file.{suggestion(hub_id, known_names)}"
        ) from error
    return {split: loaded[name] for split, names in SPLIT_NAMES.items() for name in reversed(names) if name in loaded}
