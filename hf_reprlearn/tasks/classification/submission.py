"""Writing a model's predictions as GLUE's leaderboard takes them."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hf_reprlearn.data.labels.matching import match_labels
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.sequence_classification import TASK, problem_type_of
from hf_reprlearn.nn.classification import REGRESSION
from hf_reprlearn.storage.files import output_files, write_atomically
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.benchmarks import DIAGNOSTIC, GLUE, glue_name, glue_task, unknown_task
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.classification.examples import Examples
from hf_reprlearn.tasks.classification.predictor import run_on
from hf_reprlearn.tasks.loading import ModelSource, load_model
from hf_reprlearn.tasks.text_runner import TextRunner

_SPELLED_OUT = ("mnli", "qnli", "rte")  # the other tasks' classes are submitted as their ids
_MNLI_FILES = {"test": "MNLI-m", "test_matched": "MNLI-m", "test_mismatched": "MNLI-mm", "diagnostic": "AX"}


def write_glue_submission(
    model: ModelSource,
    task_name: str,
    submission_dir: str | os.PathLike[str],
    data_dir: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    rename_labels: Sequence[str] | None = None,
    **options: Any,
) -> list[Path]:
    """Predict a GLUE task's test set, or both of MNLI's, and write the files that the leaderboard takes.

    Args:
        model: A text classifier: a folder, a Hub id or a loaded model.
        task_name: The GLUE task. "ax" is the diagnostic set, for a model of MNLI.
        submission_dir: The folder to write to.
        data_dir: A folder with GLUE's original files. By default the data comes from the Hub.
        overwrite: Replace files that exist.
        rename_labels: The model's class for each of the task's, as in "entailment=LABEL_2", if their names differ.
        **options: Loading options, such as `tokenizer`, `device` and `revision`.

    Returns:
        The paths of the files that were written.
    """
    folder = None if data_dir is None else os.fspath(data_dir)
    is_diagnostic = str(task_name).lower() in ("ax", "diagnostic")
    arguments = LabelledArguments(
        dataset_name="glue", task_name="mnli" if is_diagnostic else task_name, data_dir=folder
    )
    if (task := glue_task(arguments)) is None:
        raise UserError("A submission needs a --task_name of GLUE.")
    splits = ["diagnostic"] if is_diagnostic else ["test", "test_mismatched"] if task == "mnli" else ["test"]
    with ExitStack() as guards:
        for split in splits:
            path = submission_path(task, split, submission_dir)
            guards.enter_context(output_files({"submission_dir": path}, overwrite, [model]))
        kind, loaded, tokenizer = load_model(model, **options)
        if kind.name != TASK:
            raise UserError("A submission needs a text classifier.")
        runner, rename = TextRunner(loaded, tokenizer), Renaming(rename_labels)
        tests = {split: _unlabelled(arguments, split) for split in splits}
        return [
            write_submission(task, split, _predict(runner, tests[split], task, rename), submission_dir)
            for split in splits
        ]


def _unlabelled(arguments: LabelledArguments, split: str) -> Examples:
    if split == "diagnostic":
        return LabelledReader(arguments, benchmark=DIAGNOSTIC).load_examples("test", labelled=False)
    return LabelledReader(arguments).load_examples(split, labelled=False)


def _predict(runner: TextRunner, examples: Examples, task: str, rename: Renaming) -> list[Any]:
    """Return each example's score, or its class under GLUE's name for it."""
    config, problem = runner.model.config, examples.problem
    known, same_input = label_names(config), getattr(config, "is_pair", problem.is_pair) == problem.is_pair
    if problem_type_of(config) != problem.type or not same_input or len(known) != (len(problem.labels) or 1):
        raise UserError(f"This model's inputs or outputs are not those of {task}. Check --task_name.")
    ids = list(map(rename, problem.labels))
    rename.refuse_unused(problem.labels)
    names = match_labels(ids, known, ids)
    official = {names[name]: label for label, name in zip(problem.labels, ids, strict=True)}
    if len(official) < len(ids):
        raise UserError(f"--rename_labels gives two classes of {task} one name. Give each its own.")
    logits = run_on(runner, examples.dataset)
    if problem.type == REGRESSION:
        return logits[:, 0].tolist()
    return [official[known[index]] for index in logits.argmax(1).tolist()]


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
