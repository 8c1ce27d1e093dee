"""Estimating a run's score by training it again without each fold of its data in turn."""

import json
import logging
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from hf_reprlearn.data.arrow import rows_where
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.records import SCORES, main_score
from hf_reprlearn.storage.contents import json_object
from hf_reprlearn.storage.files import replace_text
from hf_reprlearn.training.output.checkpoints import checkpoints, is_ours
from hf_reprlearn.training.output.results import run_checksum
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)

_FINISHED_FOLDS = "folds.json"

Fit = Callable[[Recipe, Splits], tuple[Any, Any]]


def check_folds(splits: Splits) -> None:
    """Refuse a cross-validation that cannot be made, before anything is trained."""
    if splits.folds is None:
        return
    if len(splits.folds) != len(splits.train):
        raise UserError("--cross_validation is for training data from one source. Leave it out, or join the files.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("--cross_validation is for one process. Run it without a launcher.")


def cross_validate(recipe: Recipe, splits: Splits, fit: Fit, is_unseen: bool) -> dict[str, Any]:
    """Return what `results.json` has as "cross_validation".

    A fold is only scored: it chooses no checkpoint and calibrates nothing. The scores so far are kept in the last
    checkpoint of the model that has learnt all the data, so that a resumed run goes on with the next fold.

    Args:
        recipe: The run's settings.
        splits: Its data, with `folds`.
        fit: Trains a model on splits, and returns it with its tokenizer.
        is_unseen: Whether the model that the run starts from is known not to have learnt the folds.
    """
    count, checksum = recipe.task.arguments.cross_validation, run_checksum(recipe, splits)
    kept = [path / _FINISHED_FOLDS for path in filter(is_ours, checkpoints(recipe.output_dir)[-1:])]
    folds: list[dict[str, Any]] = json_object(kept[0]).get(checksum, []) if kept else []
    for number in range(len(folds), count):
        logger.info("Cross-validation: fold %d of %d.", number + 1, count)
        folds.append(_score_fold(recipe, splits, number, fit))
        for path in kept:
            replace_text(path, json.dumps({checksum: folds}))
    main = main_score(folds[0]["scores"])
    values = {name: [fold["scores"].get(name) for fold in folds] for name in (main, *SCORES, "mse")}
    scores = {name: spread(each) for name, each in values.items() if None not in each}
    for name, score in list(scores.items())[:1]:
        over = f"{count} folds of {sum(fold['examples'] for fold in folds):,} examples in all"
        logger.info("Over %s, %s is %.4f with a standard deviation of %.4f.", over, name, score["mean"], score["std"])
    return {
        "examples": [fold["examples"] for fold in folds],
        "scores": scores,
        "seconds": round(sum(fold["seconds"] for fold in folds), 1),
    } | ({} if is_unseen else {"may_be_learnt": True})


def spread(values: list[Any]) -> dict[str, Any]:
    """Summarise the scores of several folds or seeds."""
    return {"mean": fmean(values), "std": stdev(values) if len(values) > 1 else None, "values": values}


def _score_fold(recipe: Recipe, splits: Splits, number: int, fit: Fit) -> dict[str, Any]:
    task, started, is_scored = recipe.task, time.perf_counter(), np.asarray(splits.folds) == number
    rest, scored = rows_where(splits.train, ~is_scored), rows_where(splits.train, is_scored)
    description = {key: dict(value) if isinstance(value, dict) else value for key, value in splits.description.items()}
    description["train"] |= task.reader_class(task.arguments).sizes(rest)
    own = replace(splits, train=rest, test=None, description=description, digest=f"{splits.digest}-{number}")
    with tempfile.TemporaryDirectory() as folder:
        training = recipe.training | {"output_dir": folder, "resume_from_checkpoint": None, "report_to": "none"}
        if not _needs_checkpoints(recipe, splits):
            training["save_strategy"] = "no"
        model, tokenizer = fit(replace(recipe, training=training), own)
    scores = task.score(model, tokenizer, scored)
    return {"examples": len(scored), "scores": scores, "seconds": time.perf_counter() - started}


def _needs_checkpoints(recipe: Recipe, splits: Splits) -> bool:
    return splits.validation is not None or bool(recipe.run.average_checkpoints)
