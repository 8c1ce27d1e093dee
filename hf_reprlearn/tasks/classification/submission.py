"""Writing a model's predictions as GLUE's leaderboard takes them."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hf_reprlearn.data.labels.matching import match_labels
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import label_names
from hf_reprlearn.modeling.sequence_classification import TASK, problem_type_of
from hf_reprlearn.nn.classification import REGRESSION
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.benchmarks import glue_task
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.classification.glue_files import submission_path, write_submission
from hf_reprlearn.tasks.classification.predictor import run_on
from hf_reprlearn.tasks.loading import Loaded, ModelSource, load_model
from hf_reprlearn.tasks.text_runner import TextRunner


def write_glue_submission(
    model: ModelSource,
    task_name: str,
    submission_dir: str | os.PathLike[str],
    data_dir: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    rename_labels: Sequence[str] | None = None,
    **options: Any,
) -> list[Path]:
    """Predict a task's test set, or both of MNLI's, and return the files that were written.

    The data comes from the Hub, or from the original files in `data_dir`. `rename_labels` gives the model's class for
    each of the task's, as in "entailment=LABEL_2", if their names differ. Files that exist are replaced only with
    `overwrite`. `options` are for loading the model.
    """
    folder = None if data_dir is None else os.fspath(data_dir)
    arguments = LabelledArguments(dataset_name="glue", task_name=task_name, data_dir=folder)
    if (task := glue_task(arguments)) is None:
        raise UserError("A submission needs a --task_name of GLUE.")
    splits = ["test", "test_mismatched"] if task == "mnli" else ["test"]
    with ExitStack() as guards:
        for split in splits:
            path = submission_path(task, split, submission_dir)
            guards.enter_context(output_files({"submission_dir": path}, overwrite, [model]))
        return _predict(load_model(model, **options), arguments, task, splits, submission_dir, Renaming(rename_labels))


def _predict(
    model: Loaded,
    arguments: LabelledArguments,
    task: str,
    splits: list[str],
    submission_dir: str | os.PathLike[str],
    rename: Renaming,
) -> list[Path]:
    kind, loaded, tokenizer = model
    if kind.name != TASK:
        raise UserError("A submission needs a text classifier.")
    files, known = [], label_names(loaded.config)
    for split in splits:
        examples = LabelledReader(arguments).load_examples(split, labelled=False)
        dataset, problem = examples.dataset, examples.problem
        same_input = getattr(loaded.config, "is_pair", problem.is_pair) == problem.is_pair
        if problem_type_of(loaded.config) != problem.type or not same_input or len(known) != (len(problem.labels) or 1):
            raise UserError(f"This model's inputs or outputs are not those of {task}. Check --task_name.")
        ids = list(map(rename, problem.labels))
        rename.refuse_unused(problem.labels)
        names = match_labels(ids, known, ids)
        official = {names[name]: label for label, name in zip(problem.labels, ids, strict=True)}
        if len(official) < len(ids):
            raise UserError(f"--rename_labels gives two classes of {task} one name. Give each its own.")
        logits = run_on(TextRunner(loaded, tokenizer), dataset)
        best = [official[known[index]] for index in logits.argmax(1).tolist()] if official else []
        files.append(
            write_submission(task, split, logits[:, 0].tolist() if problem.type == REGRESSION else best, submission_dir)
        )
    return files
