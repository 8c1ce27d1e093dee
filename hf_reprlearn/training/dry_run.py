"""A run that reads its data and times a few steps, but changes no weight and leaves no file."""

import logging
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_reprlearn.data.audit import Audit
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.text.schemes import scheme_of
from hf_reprlearn.training.loop.head_fit import takes_steps
from hf_reprlearn.training.loop.progress import Progress
from hf_reprlearn.training.loop.trainer import RecipeTrainer
from hf_reprlearn.training.output.folder import check_output_dir
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)

_WARM_UP_STEPS, _LEAST_STEPS, _MOST_STEPS = 2, 4, 100
_TIMED_SECONDS = 5
_SPLITS = ("train", "validation", "test")
_NOT_IN_A_TRIAL = ("head_learning_rate", "embedding_learning_rate", "average_checkpoints", "ema_decay")
_SILENT = {"eval_strategy": "no", "save_strategy": "no", "logging_strategy": "no", "report_to": "none"}


def dry_run(
    recipe: Recipe, set_up: Callable[[Recipe], tuple[Splits, RecipeTrainer]]
) -> tuple[Any, Any, dict[str, Any]]:
    """Return the model and the tokenizer that training would start with, and the report."""
    if recipe.values.get("teacher"):
        raise UserError(
            "A teacher would first label all the text. For a --dry_run of the gold data, add --teacher null."
        )
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("--dry_run is for one process. Run it without a launcher.")
    try:
        check_output_dir(recipe)
    except UserError as error:
        logger.warning("The real run would stop: %s", error)
    with tempfile.TemporaryDirectory() as folder:
        training = recipe.training | _SILENT | {"output_dir": folder, "resume_from_checkpoint": None}
        unset: dict[str, Any] = dict.fromkeys(_NOT_IN_A_TRIAL)
        run = replace(recipe.run, **unset)
        splits, trainer = set_up(replace(recipe, training=training, run=run))
        tokenizer = trainer.processing_class
        parts = {name: _audited(own, tokenizer) for name, own in getattr(splits, "parts", {}).items()}
        data = splits.description | {"tasks": parts} if parts else _audited(splits, tokenizer)
        report: dict[str, Any] = {"recipe": recipe.name, "task": recipe.task.name, "data": data}
        report["model"] = {"parameters": trainer.model.num_parameters()}
        if tokenizer is not None:
            report["model"] |= {"vocabulary": len(tokenizer), "window": tokenizer.model_max_length}
        report["training"] = _timed(trainer)
    training = report["training"]
    work = f"The {training['steps']} steps" if training["steps"] else "Encoding the data for the fit of the head"
    folds = "" if splits.folds is None else ", and each fold nearly as long again"
    logger.info("Nothing was trained. %s would take about %g s%s.", work, training["estimated_seconds"], folds)
    return trainer.model.eval(), tokenizer, report


def _audited(splits: Splits, tokenizer: Any) -> dict[str, Any]:
    audit, data = Audit(tokenizer, scheme_of(splits.tags) is not None), dict(splits.description)
    for name in (name for name in _SPLITS if name in data):
        data[name] = data[name] | audit.describe(name, getattr(splits, name))
    if audit.first_labels:
        data["conflicting_labels"] = audit.conflicting_labels()
    if audit.conflicts:
        logger.warning("Texts that occur more than once with different labels: %d.", len(audit.conflicts))
    return data


class _Stopwatch(TrainerCallback):
    """Notes when each step ends, and stops training once enough have."""

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        self.times = [time.perf_counter()]

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.times.append(time.perf_counter())
        warm = self.times[_WARM_UP_STEPS:]
        if len(warm) > _MOST_STEPS or (len(warm) > _LEAST_STEPS and warm[-1] - warm[0] > _TIMED_SECONDS):
            control.should_training_stop = True


def _pace(times: list[float]) -> float:
    """Return the seconds of a step, without the first ones, which compile and allocate."""
    times = times[min(_WARM_UP_STEPS, len(times) - 2) :]
    return (times[-1] - times[0]) / (len(times) - 1)


def _timed(trainer: RecipeTrainer) -> dict[str, Any]:
    """Time a few training steps at a learning rate of 0, and estimate the time of the whole run."""
    if not takes_steps(trainer.setup, trainer.model):
        return _timed_encoding(trainer)
    trainer.setup = replace(trainer.setup, fit_head=None)
    trainer.args.learning_rate, stopwatch = 0.0, _Stopwatch()
    trainer.pop_callback(Progress)
    trainer.add_callback(stopwatch)
    trainer.train()
    steps, pace = trainer.state.max_steps, _pace(stopwatch.times)
    return {
        "epochs": trainer.state.num_train_epochs,
        "steps": steps,
        "seconds_per_step": round(pace, 4),
        "estimated_seconds": round(steps * pace, 1),
        "device": trainer.args.device.type,
    }


def _timed_encoding(trainer: RecipeTrainer) -> dict[str, Any]:
    """Estimate the time of the one pass through the encoder that a fit of the head needs."""
    loader, model, times = trainer.get_train_dataloader(), trainer.model, [time.perf_counter()]
    with evaluating(model):
        for batch in islice(loader, _WARM_UP_STEPS + 2 * _LEAST_STEPS):
            model(**{name: values.to(model.device) for name, values in batch.items()})
            times.append(time.perf_counter())
    seconds = round(len(loader) * _pace(times), 1)
    return {"epochs": 0, "steps": 0, "estimated_seconds": seconds, "device": trainer.args.device.type}
