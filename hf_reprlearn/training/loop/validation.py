"""Runs with no validation data, or with too little of it to choose a checkpoint by."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from datasets import Dataset
from transformers import IntervalStrategy, PreTrainedModel, TrainingArguments

from hf_reprlearn.data.splits import NO_VALIDATION, Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.calibration import calibrate_run
from hf_reprlearn.tasks.training_setup import TrainingSetup
from hf_reprlearn.training.recipe.plan import CHOOSING_KEYS, Recipe

logger = logging.getLogger(__name__)

_STAND_INS = 1000


def fit_to_validation(recipe: Recipe, arguments: TrainingArguments, splits: Splits) -> Recipe:
    """Keep the last checkpoint if no validation data can choose one. Return the recipe, then without early stopping."""
    if NO_VALIDATION in splits.description:
        for key in filter(recipe.overrides.get, CHOOSING_KEYS):
            raise UserError(
                f"--{key} needs validation data, and none is held out. Give a --validation_file or a "
                "--validation_fraction such as 0.1, or leave it out."
            )
        arguments.eval_strategy, arguments.do_eval = IntervalStrategy.NO, False
        arguments.metric_for_best_model = None
    elif splits.description.get("validation", {}).get("too_few"):
        logger.info(
            "The validation examples are scored, but are too few to choose a checkpoint or to stop early. "
            "--min_validation_examples 0 lets them."
        )
    else:
        return recipe
    arguments.load_best_model_at_end = False
    return replace(recipe, run=replace(recipe.run, early_stopping_patience=None))


def setup_of(task: Task, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
    """Return the task's `training_setup`, which may count on a validation split.

    If the run has none, training examples stand in for it, and the validation and calibration on them are dropped.
    """
    if NO_VALIDATION not in splits.description:
        return task.training_setup(splits, tokenizer, model, seed)
    train = splits.train
    some = train.select(range(min(len(train), _STAND_INS))) if isinstance(train, Dataset) else train
    whole = replace(splits, validation=some, description=splits.description | {"validation": {}})
    without_data = partial(calibrate_run, task, model, tokenizer, splits)
    return replace(task.training_setup(whole, tokenizer, model, seed), validation=None, calibrate=without_data)
