"""Writing a model's predictions as GLUE's leaderboard takes them."""

import os
from pathlib import Path
from typing import Any

from hf_reprlearn.data.labelled import LabelledArguments, glue_task, load_labelled_split, write_submission
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import label_names
from hf_reprlearn.modeling.sequence_classification import problem_type_of
from hf_reprlearn.nn.classification import REGRESSION
from hf_reprlearn.tasks.classifier import TextRunner
from hf_reprlearn.tasks.loading import ModelSource, load_model
from hf_reprlearn.tasks.text_classification import TextClassification, match_labels, run_on


def write_glue_submission(
    model: ModelSource,
    task_name: str,
    submission_dir: str | os.PathLike[str],
    data_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> list[Path]:
    """Predict a task's test set, or both of MNLI's, and return the files that were written.

    The data comes from the Hub, or from the original files in `data_dir`. `options` are for loading the model.
    """
    folder = None if data_dir is None else os.fspath(data_dir)
    arguments = LabelledArguments(dataset_name="glue", task_name=task_name, data_dir=folder)
    task, (kind, loaded, tokenizer) = glue_task(arguments), load_model(model, **options)
    if task is None or kind is not TextClassification:
        raise UserError("A submission needs a text classifier, and a --task_name of GLUE.")
    files, known = [], label_names(loaded.config)
    for split in ["test", "test_mismatched"] if task == "mnli" else ["test"]:
        dataset, problem = load_labelled_split(arguments, split, labelled=False)
        same_input = getattr(loaded.config, "is_pair", problem.is_pair) == problem.is_pair
        if problem_type_of(loaded.config) != problem.type or not same_input or len(known) != (len(problem.labels) or 1):
            raise UserError(f"This model's inputs or outputs are not those of {task}. Check --task_name.")
        official = {name: label for label, name in match_labels(problem.labels, known).items()}
        logits = run_on(TextRunner(loaded, tokenizer), dataset)
        best = [official[known[index]] for index in logits.argmax(1).tolist()] if official else []
        files.append(
            write_submission(task, split, logits[:, 0].tolist() if problem.type == REGRESSION else best, submission_dir)
        )
    return files
