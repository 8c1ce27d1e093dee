"""From a recipe to a trained, scored and saved model."""

import logging
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from transformers import PreTrainedModel, PreTrainedTokenizerBase, Trainer, TrainingArguments, set_seed

from hf_reprlearn.data.in_memory import pop_datasets
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import HOW_TO_VALIDATE, NO_VALIDATION, Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.provenance import describe_provenance
from hf_reprlearn.hub.repos import Target
from hf_reprlearn.tasks.loading import load_model
from hf_reprlearn.training.cross_validation import check_folds, cross_validate, forget_folds
from hf_reprlearn.training.dry_run import dry_run
from hf_reprlearn.training.loop.head_fit import decide_head_fit, takes_steps
from hf_reprlearn.training.loop.progress import show_progress
from hf_reprlearn.training.loop.short_runs import lengthen_short_run
from hf_reprlearn.training.loop.trainer import RecipeTrainer
from hf_reprlearn.training.loop.validation import fit_to_validation, setup_of
from hf_reprlearn.training.output.checkpoints import remove_checkpoints, remove_set_aside
from hf_reprlearn.training.output.folder import (
    check_output_dir,
    finished_results,
    holding,
    replace_model,
    resumes_in,
    save_results,
)
from hf_reprlearn.training.output.publishing import check_target, publish, publishing_target
from hf_reprlearn.training.output.results import describe_run, portable, run_checksum
from hf_reprlearn.training.output.resume import identify_run, with_original_defaults, with_original_digest
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe.catalogue import read_recipe
from hf_reprlearn.training.recipe.defaults import choose_metric, training_arguments
from hf_reprlearn.training.recipe.model_keys import check_model
from hf_reprlearn.training.recipe.plan import Recipe, load_recipe
from hf_reprlearn.training.start.contextual import attach_cache, frozen_encoders
from hf_reprlearn.training.start.earlier_rounds import record_round, seen_before
from hf_reprlearn.training.start.models import build_model
from hf_reprlearn.training.start.static import check_static

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    """What `train` and `distill` return.

    Attributes:
        model: The best model of the run.
        tokenizer: Its tokenizer, or None for a model that reads no text.
        results: The content of `results.json`. Its `metrics` have the scores of each split.
    """

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    results: dict[str, Any]


def train(recipe: str | os.PathLike[str], **overrides: Any) -> Trained:
    """Train a recipe, score the best checkpoint, and write it to `output_dir` with its card and results.

    With `dry_run` nothing is trained or written, and the results describe the data and the time that training needs.
    Under `torchrun` or `accelerate launch` every process calls this, and only the first writes.

    Args:
        recipe: The name of a bundled recipe, or a YAML file.
        **overrides: Recipe keys, which override the recipe's own: the flags of `reprlearn train`, such as `train_file`,
            `output_dir` and `learning_rate`. Data in memory goes in `train_dataset`, `eval_dataset` and `test_dataset`.

    Returns:
        The best model, its tokenizer, and the content of `results.json`.

    Examples:
        >>> model, tokenizer, results = hf_reprlearn.train(
        ...     "quickstart", train_file="train.conll", test_file="test.conll", output_dir="out", max_steps=2
        ... )
        >>> type(model).__name__, results["steps"]
        ('RecurrentForTokenClassification', 2)
        >>> f1 = results["metrics"]["test"]["f1"]
    """
    plan, arguments, datasets = _read(recipe, overrides)
    target = publishing_target(plan)
    if plan.run.dry_run:
        return Trained(*dry_run(plan, lambda rehearsal: _set_up(rehearsal, training_arguments(rehearsal), datasets)))
    with holding(plan.output_dir):
        if (results := on_first(lambda: finished_results(plan))) is None:
            trained = _run(plan, arguments, datasets, target)
        else:
            trained = _load_finished(plan, arguments, datasets, results)
        if target:
            on_first(lambda: publish(plan.output_dir, target))
    return trained


def _run(recipe: Recipe, arguments: TrainingArguments, datasets: dict[str, Any], target: Target | None) -> Trained:
    splits, trainer = _set_up(recipe, arguments, datasets)
    if target:
        on_first(lambda: check_target(target, trainer))
    if not resumes_in(recipe.output_dir, recipe.training.get("resume_from_checkpoint")):
        on_first(lambda: forget_folds(recipe))
    model = _fit(recipe, trainer)
    results = on_first(lambda: _finish(recipe, splits, trainer, model))
    for frozen in frozen_encoders(model):
        frozen.cache = None
    return Trained(model, trainer.processing_class, results)


def _fit(recipe: Recipe, trainer: RecipeTrainer) -> PreTrainedModel:
    trainer.train()
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False).eval()
    if recipe.model.word_vectors is not None:
        model.get_input_embeddings().train_only(None)
    return model


def _fit_fold(recipe: Recipe, splits: Splits) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    trainer = _trainer(recipe, training_arguments(recipe), splits, NOTHING_SEEN)
    model = _fit(recipe, trainer)
    trainer.setup.calibrate()
    return model, trainer.processing_class


def _load_finished(
    recipe: Recipe, arguments: TrainingArguments, datasets: dict[str, Any], results: dict[str, Any]
) -> Trained:
    """Return the model in the output folder, if the finished run that made it is this one."""
    splits = _load_splits(recipe, arguments.seed, datasets, seen_before(recipe))
    if results.get("checksum") != run_checksum(recipe, splits):
        raise UserError(
            f"--output_dir {recipe.output_dir} is not empty, and has no checkpoint: it holds a finished run with "
            "other settings or data. Name another folder, or pass --overwrite to replace the model in it."
        )
    logger.warning("The run in %s has already finished.", recipe.output_dir)
    return Trained(*load_model(recipe.output_dir, device=arguments.device)[1:], results)


def distill(recipe: str | os.PathLike[str], **overrides: Any) -> Trained:
    """Train a recipe's model as the student of a teacher model. Otherwise this is `train`.

    Args:
        recipe: The name of a bundled recipe, or a YAML file.
        **overrides: Recipe keys, as for `train`. `teacher`, a folder or a Hub id, is required unless the recipe names
            one.

    Returns:
        The student, its tokenizer, and the results, which compare the two models under "distillation".

    Examples:
        >>> student = hf_reprlearn.distill(
        ...     "quickstart", teacher="my-tagger", train_file="train.conll", output_dir="student", max_steps=2
        ... )
        >>> "distillation" in student.results
        True
    """
    if not overrides.get("teacher", read_recipe(recipe).values.get("teacher")):
        raise UserError("Name the model to learn from with --teacher, a folder or a Hub id.")
    return train(recipe, **overrides)


def build_trainer(recipe: str | os.PathLike[str], **overrides: Any) -> Trainer:
    """Read the data and build the model as `train` does, without starting to train.

    Args:
        recipe: The name of a bundled recipe, or a YAML file.
        **overrides: Recipe keys, as for `train`. `dry_run`, `cross_validation` and `push_to_hub` are refused.

    Returns:
        A `transformers.Trainer`, which has the `model`, and the tokenizer as `processing_class`.

    Examples:
        >>> trainer = hf_reprlearn.build_trainer("quickstart", train_file="train.conll", output_dir="out", max_steps=2)
        >>> trainer.train().global_step
        2
    """
    plan, arguments, datasets = _read(recipe, dict(overrides))
    if plan.run.dry_run:
        raise UserError("dry_run is for `train`. `build_trainer` trains nothing by itself.")
    if getattr(plan.task.arguments, "cross_validation", None):
        raise UserError("cross_validation is for `train`. `build_trainer` makes one model.")
    if plan.training.get("push_to_hub"):
        raise UserError(
            "push_to_hub is for `train`. With `build_trainer`, call `trainer.push_to_hub()` after training."
        )
    with holding(plan.output_dir):
        trainer = _set_up(plan, arguments, datasets)[1]
    trainer.rebuild = partial(_rebuild, recipe, overrides, arguments.seed)
    return trainer


def _rebuild(recipe: str | os.PathLike[str], overrides: dict[str, Any], seed: int, changes: dict[str, Any]) -> Trainer:
    """Build the trainer of one trial of a search. It may change the seed, but not which examples are held out."""
    return _set_up(*_read(recipe, overrides | changes), split_seed=seed)[1]


def is_sweep(overrides: Mapping[str, Any]) -> bool:
    return "seeds" in overrides or isinstance(overrides.get("task_name"), list | tuple)


def _read(name: str | os.PathLike[str], overrides: dict[str, Any]) -> tuple[Recipe, TrainingArguments, dict[str, Any]]:
    """Check the recipe, join the other processes if there are any, and pick out the data that is in memory."""
    datasets = pop_datasets(overrides)
    if is_sweep(overrides):
        raise UserError(
            "Several seeds or tasks make several runs. `reprlearn train` and `hf_reprlearn.sweep` do those."
        )
    recipe = with_original_defaults(load_recipe(name, overrides, own_data="train" in datasets))
    check_model(recipe)
    check_static(recipe)
    return recipe, training_arguments(recipe), datasets


def _set_up(
    recipe: Recipe, arguments: TrainingArguments, datasets: dict[str, Any], split_seed: int | None = None
) -> tuple[Splits, RecipeTrainer]:
    """Make the cheap checks first, then read the data, then download or build the model."""
    on_first(lambda: check_output_dir(recipe))
    seen = seen_before(recipe)
    splits = _load_splits(recipe, arguments.seed if split_seed is None else split_seed, datasets, seen)
    check_folds(splits)
    trainer = _trainer(recipe, arguments, splits, record_round(seen, splits))
    tokenizer, sizes = trainer.processing_class, splits.description["train"]
    trainer.provenance = describe_provenance(recipe.values, splits.description, tokenizer)
    if recipe.task.reads_text:
        size = f"a vocabulary of {len(tokenizer):,}, and {sizes['words']:,} words to learn from"
    else:
        size = f"{sizes['examples']:,} examples of {sizes['features']:,} numbers"
    parameters = trainer.model.num_parameters(only_trainable=True)
    logger.info("%s: %s parameters to train, %s.", recipe.name, f"{parameters:,}", size)
    return splits, trainer


def _trainer(recipe: Recipe, arguments: TrainingArguments, splits: Splits, seen: SeenExamples) -> RecipeTrainer:
    task = recipe.task
    choose_metric(arguments, recipe, task.metric_names(splits))
    recipe = fit_to_validation(recipe, arguments, splits)
    set_seed(arguments.seed)
    model, tokenizer, label_spread, has_new_head = build_model(recipe, splits)
    attach_cache(model, recipe)
    setup = setup_of(task, splits, tokenizer, model, arguments.seed)
    if recipe.model.model_name_or_path is None:
        setup.initialize()
    setup = decide_head_fit(setup, recipe, model, has_new_head)
    if takes_steps(setup, model):
        setup = lengthen_short_run(arguments, recipe, setup)
    trainer = RecipeTrainer(
        recipe,
        setup,
        label_spread,
        model=model,
        args=arguments,
        processing_class=tokenizer,
        identity=identify_run(recipe, arguments, splits, model.config, tokenizer),
        seen=seen,
    )
    show_progress(trainer)
    return trainer


def _load_splits(recipe: Recipe, seed: int, datasets: dict[str, Any], seen: SeenExamples) -> Any:
    """Read the data, in the form that suits any saved model that the run starts from."""
    if recipe.model.model_name_or_path is None:
        return with_original_digest(recipe, recipe.task.load_splits(seed, datasets, seen))
    task = recipe.task.for_model(recipe.saved_config)
    splits = with_original_digest(recipe, task.load_splits(seed, datasets, seen))
    return task.adapt_splits(splits, recipe.saved_config, recipe.run.grow)


def _finish(recipe: Recipe, splits: Splits, trainer: RecipeTrainer, model: PreTrainedModel) -> dict[str, Any]:
    """Save, score and record the model. The checkpoints go last, so a run that is killed here can still be resumed."""
    seconds, tokenizer = trainer.train_seconds, trainer.processing_class
    trainer.setup.calibrate()
    replace_model(recipe.output_dir, model, tokenizer, trainer.seen, recipe)
    remove_set_aside(recipe.output_dir)
    scored = {"validation": splits.validation, "test": splits.test, **splits.more_tests}
    metrics = {split: recipe.task.score(model, tokenizer, data) for split, data in scored.items() if data is not None}
    more = portable(trainer.setup.more_results())
    results = describe_run(recipe, trainer, metrics, splits, seconds) | more
    if splits.folds is not None:
        results["cross_validation"] = cross_validate(recipe, splits, _fit_fold, trainer.seen.is_complete)
    save_results(recipe, model, results, trainer.state.log_history)
    if not recipe.run.keep_checkpoints:
        remove_checkpoints(recipe.output_dir)
        forget_folds(recipe)
    if results["best_step"] not in (None, results["steps"]) and not results.get("averaging"):
        logger.info("The checkpoint of step %d is kept, as the best on the validation data.", results["best_step"])
    if (
        NO_VALIDATION in splits.description
        and splits.folds is None
        and recipe.overrides.get("validation_fraction") != 0
    ):
        logger.warning("%s %s", splits.description[NO_VALIDATION], HOW_TO_VALIDATE)
    logger.info("The model is in %s.", recipe.output_dir)
    return results
