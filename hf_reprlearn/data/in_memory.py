"""The keyword arguments by which Python passes data sets, in place of the data keys that name files."""

from collections.abc import Mapping
from typing import Any

from datasets import Dataset, IterableDataset

from hf_reprlearn.errors import UserError

DATASET_KEYS = {"train_dataset": "train", "eval_dataset": "validation", "test_dataset": "test"}


def pop_datasets(options: dict[str, Any]) -> dict[str, Any]:
    """Take out the data that is in memory, and return it by split."""
    datasets = {split: options.pop(key) for key, split in DATASET_KEYS.items() if key in options}
    for split in DATASET_KEYS.values():
        if isinstance(options.get(f"{split}_file"), Dataset | IterableDataset):
            datasets[split] = options.pop(f"{split}_file")
    return {split: data for split, data in datasets.items() if data is not None}


def refuse_second_source(flags: Mapping[str, Any], is_in_memory: bool) -> None:
    """Refuse a flag that names training data, beside training data that is in memory or in a `train_file`."""
    others = flags.keys() & {"dataset_name", "data_dir", *(["train_file"] if is_in_memory else [])}
    if others and (is_in_memory or flags.get("train_file")):
        raise UserError(f"--{min(others)} and your own training data are both given. Leave one out.")
