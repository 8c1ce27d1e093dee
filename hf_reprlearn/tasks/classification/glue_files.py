"""The files that GLUE's server scores."""

import math
import os
from collections.abc import Iterable
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.files import write_atomically
from hf_reprlearn.tasks.classification.benchmarks import GLUE, glue_name, unknown_task

_SPELLED_OUT = ("mnli", "qnli", "rte")  # the other tasks' classes are submitted as their ids
_MNLI_FILES = {"test": "MNLI-m", "test_matched": "MNLI-m", "test_mismatched": "MNLI-mm"}


def submission_path(task: str, split: str, folder: str | os.PathLike[str]) -> Path:
    """Return the file in `folder` under which GLUE expects the predictions for a split."""
    name = glue_name(task)
    if name is None:
        raise unknown_task(task)
    stems = _MNLI_FILES if name == "mnli" else {"test": GLUE[name].folder}
    if split not in stems:
        raise UserError(f"GLUE takes no predictions for the {split} split of {name}. Use --split {' or '.join(stems)}.")
    return Path(folder).expanduser() / f"{stems[split]}.tsv"


def write_submission(task: str, split: str, predictions: Iterable[str | float], folder: str | os.PathLike[str]) -> Path:
    """Write one task's predictions, which are class names or STS-B's scores in the order of the test split."""
    path, name = submission_path(task, split, folder), str(glue_name(task))
    with write_atomically(path) as file:
        file.write(b"index\tprediction\n")
        for index, prediction in enumerate(predictions):
            cell = _score(prediction, index) if name == "stsb" else _class(prediction, name)
            file.write(f"{index}\t{cell}\n".encode())
    return path


def _score(prediction: str | float, index: int) -> str:
    if isinstance(prediction, str) or math.isnan(prediction):
        raise UserError(f"Prediction {index} is {prediction!r}, but STS-B takes a number. Use a regression model.")
    return f"{min(5.0, max(0.0, prediction)):.3f}"


def _class(prediction: str | float, task: str) -> str:
    labels, name = GLUE[task].labels, str(prediction).lower()
    if name in labels:
        return name if task in _SPELLED_OUT else str(labels.index(name))
    if task not in _SPELLED_OUT and name in ("0", "1"):
        return name
    raise UserError(
        f"The prediction {prediction!r} is not one of the classes of {task} ({', '.join(labels)}). Check --task_name, "
        "and the names in the model's id2label."
    )
