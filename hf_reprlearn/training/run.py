"""From a recipe to a trained, scored and saved model."""

import logging
import os
import time
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from transformers import EarlyStoppingCallback, PreTrainedModel, PreTrainedTokenizerBase, Trainer, set_seed

from hf_reprlearn.data.sources import Splits
from hf_reprlearn.training.models import build_model, check_model
from hf_reprlearn.training.outputs import (
    RemoveEarlierCheckpoints,
    check_output_dir,
    remove_checkpoints,
    save_model,
    save_results,
)
from hf_reprlearn.training.progress import show_progress
from hf_reprlearn.training.recipe import Recipe, load_recipe
from hf_reprlearn.training.results import describe_run
from hf_reprlearn.training.trainer import RecipeTrainer, choose_metric, training_arguments

logger = logging.getLogger(__name__)

_DATASET_KEYS = {
    "train_dataset": "train",
    "eval_dataset": "validation",
    "validation_dataset": "validation",
    "test_dataset": "test",
}


class Trained(NamedTuple):
    """The best model of a run, its tokenizer, and the content of `results.json`."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    results: dict[str, Any]


def train(recipe: str | os.PathLike[str], **overrides: Any) -> Trained:
    """Train a recipe, score the best checkpoint, and write it to `output_dir` with its card and results.

    Args:
        recipe: The name of a bundled recipe, or a YAML file.
        overrides: Recipe keys, which win over the recipe's own. Data in memory goes in `train_dataset`, `eval_dataset`
            and `test_dataset`.
    """
    plan, splits, trainer = _set_up(recipe, overrides)
    started = time.perf_counter()
    trainer.train(resume_from_checkpoint=plan.training.get("resume_from_checkpoint"))
    seconds = time.perf_counter() - started

    model, tokenizer = trainer.accelerator.unwrap_model(trainer.model).eval(), trainer.processing_class
    if trainer.args.should_save:
        save_model(plan, model, tokenizer)
    scored = {"validation": splits.validation} | ({} if splits.test is None else {"test": splits.test})
    metrics = {split: plan.task.score(model, tokenizer, dataset) for split, dataset in scored.items()}
    results = describe_run(plan, trainer, metrics, splits.description, seconds)
    if trainer.args.should_save:
        save_results(plan, model, results)
        if not plan.run.keep_checkpoints:
            remove_checkpoints(plan.output_dir)
        logger.info("The model is in %s.", plan.output_dir)
    return Trained(model, tokenizer, results)


def build_trainer(recipe: str | os.PathLike[str], **overrides: Any) -> Trainer:
    """Do all that `train` does before training, and return the `Trainer`."""
    return _set_up(recipe, overrides)[2]


def _set_up(name: str | os.PathLike[str], overrides: dict[str, Any]) -> tuple[Recipe, Splits, Trainer]:
    """Make the cheap checks first, then read the data, then download or build the model."""
    datasets = {split: overrides.pop(key) for key, split in _DATASET_KEYS.items() if key in overrides}
    for split in ("train", "validation", "test"):
        if isinstance(overrides.get(f"{split}_file"), Dataset):
            datasets[split] = overrides.pop(f"{split}_file")
    recipe = load_recipe(name, overrides, own_data=datasets.get("train") is not None)
    check_model(recipe)
    check_output_dir(recipe)
    arguments, task = training_arguments(recipe), recipe.task

    splits = task.load_splits(arguments.seed, datasets)
    choose_metric(arguments, recipe, task.metric_names(task.labels(splits)))
    set_seed(arguments.seed)
    model, tokenizer = build_model(recipe, task.texts(splits.train), task.labels(splits))
    labels = model.config.labels

    validation = task.examples(splits.validation, tokenizer, labels)
    callbacks = [RemoveEarlierCheckpoints()]
    if recipe.run.early_stopping_patience is not None and arguments.eval_strategy != "no":
        callbacks.append(EarlyStoppingCallback(recipe.run.early_stopping_patience))
    trainer = RecipeTrainer(
        model=model,
        args=arguments,
        processing_class=tokenizer,
        train_dataset=task.examples(splits.train, tokenizer, labels),
        eval_dataset=validation.select(np.argsort(validation["length"][:], kind="stable")),
        callbacks=callbacks,
        head_learning_rate=recipe.run.head_learning_rate,
        **task.trainer_parts(tokenizer, labels),
    )
    show_progress(trainer)
    logger.info(
        "%s: %s parameters, %d labels, %s training examples.",
        recipe.name,
        f"{model.num_parameters():,}",
        len(labels),
        f"{len(trainer.train_dataset):,}",
    )
    return recipe, splits, trainer
