"""`compare`: from data to a recommendation."""

import json
import logging
import shlex
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from hf_reprlearn.analysis.comparison.arguments import ComparisonArguments
from hf_reprlearn.analysis.comparison.recipe_runs import (
    LADDERS,
    OUTDATED,
    OutOfTime,
    Run,
    enforcing_deadline,
    few_shot_rungs,
    outcome_of,
    plan_runs,
    recipe_flags,
)
from hf_reprlearn.analysis.comparison.report import render_report
from hf_reprlearn.analysis.comparison.splits import OTHER, load_compared, scorers_of
from hf_reprlearn.analysis.comparison.summary import summarise
from hf_reprlearn.analysis.task_detection import DATA_KEYS, recognise_task
from hf_reprlearn.data.audit import Audit
from hf_reprlearn.data.in_memory import DATASET_KEYS
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import as_list, check_keys, convert_all, field_types, pop_arguments
from hf_reprlearn.storage.contents import json_object
from hf_reprlearn.storage.files import replace_text
from hf_reprlearn.storage.folders import check_not_in_the_way, entries, locked
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments
from hf_reprlearn.training.recipe.plan import ONE_RUN_ONLY, asks_for_validation, config_keys

logger = logging.getLogger(__name__)

COMPARISON, REPORT = "comparison.json", "report.html"

_SIZING_KEYS = {"validation_fraction", "cross_validation", "min_validation_examples"}
_REFUSED_KEYS = {
    **dict.fromkeys(ONE_RUN_ONLY, "Use it with `reprlearn train`."),
    "metric_for_best_model": "Use --metric.",
    "model_name_or_path": "Use --encoder.",
    "feature_column_names": "Only a feature CRF reads such columns.",
    "segmentation": "Use it with `reprlearn train`.",
}


def compare(**options: Any) -> dict[str, Any]:
    """Train several models on the same data, and recommend the cheapest that is not significantly worse than the best.

    `comparison.json` and `report.html` are written to `output_dir` after every recipe. A second call with the same
    `output_dir` resumes the comparison.

    Args:
        **options: The flags of `reprlearn compare`, such as `train_file`, `output_dir`, `recipes` and `time_budget`.
            Data in memory goes in `train_dataset`, `eval_dataset` and `test_dataset`. Any other recipe key goes to
            every recipe.

    Returns:
        The content of `comparison.json`: the scores and costs of the `models`, the `best` and the `recommended` recipe,
            the `command` that trains the latter, and any `skipped` runs.

    Examples:
        >>> data = {"train_file": "train.conll", "validation_file": "test.conll"}
        >>> comparison = hf_reprlearn.compare(recipes=["quickstart"], output_dir="comparison", max_steps=2, **data)
        >>> comparison["recommended"]
        'quickstart'
    """
    started = time.monotonic()
    arguments, of_data, training = _split_options(options)
    with locked(folder := Path(arguments.output_dir).expanduser()):
        _check_folder(folder, arguments.overwrite)
        return _compare(folder, arguments, of_data, training, started)


def _check_folder(folder: Path, overwrite: bool) -> None:
    if {"models", "recommended", "skipped"} <= json_object(folder / COMPARISON).keys():
        return
    check_not_in_the_way(folder, [COMPARISON, REPORT])
    if entries(folder) and not overwrite:
        raise UserError(f"--output_dir {folder} is not empty. Name another folder, or pass --overwrite.")


def _compare(
    folder: Path, arguments: ComparisonArguments, of_data: dict[str, Any], training: dict[str, Any], started: float
) -> dict[str, Any]:
    task = recognise_task(arguments.task, of_data)
    names = arguments.recipes or LADDERS[task.name]
    recipes = {name: recipe_flags(name, arguments.encoder, training, task.name) for name in names}
    seen = (arguments.encoder and SeenExamples.load(arguments.encoder)) or NOTHING_SEEN
    sizing = convert_all({key: of_data[key] for key in of_data.keys() & _SIZING_KEYS}, DATA_KEYS)
    wants_hold_out = asks_for_validation(training | sizing)
    earlier = {} if arguments.overwrite else json_object(folder / COMPARISON).get("data", {})
    had_hold_out = earlier.get("validation", {}).get("held_out", False)  # a resumed comparison keeps its split
    data = load_compared(task, of_data | sizing, (arguments.seeds or [0])[0], seen, wants_hold_out or had_hold_out)
    for name in () if arguments.recipes else few_shot_rungs(data):
        recipes[name] = recipe_flags(name, arguments.encoder, training, task.name)
    scorers, size = scorers_of(data, arguments), len(data.splits.train)
    if folds := data.splits.description["validation"].get("folds"):
        size -= len(data.splits.validation) // folds  # what the models that are scored learn from
    audit = Audit()
    audit.repeats("train", data.splits.train)
    for name in (name for name in scorers if name != "validation" or not folds):
        audit.repeats(name, scorers[name].dataset)
    metric, description = scorers["validation"].metric, data.splits.description
    if OTHER in scorers:
        source = {"source": Path(str(arguments.other_test_file)).name, "sentences": len(scorers[OTHER].gold)}
        description[OTHER] = source | description.get(OTHER, {})
    if any(each >= size for each in arguments.train_sizes or ()):
        logger.warning("There are %d training examples, so the curves end there.", size)
    runs = plan_runs(arguments, data, recipes, metric, size)
    if arguments.overwrite:
        for run in runs:
            run.finished_folds.unlink(missing_ok=True)
            if run.folder.exists():
                replace_text(run.marker, OUTDATED)
    if changed := next((run for run in runs if run.earlier_key() not in (None, run.key)), None):
        raise UserError(
            f"--output_dir {folder} has {changed.recipe} with other data or settings (which include --metric). "
            "Name another folder, or pass --overwrite to train it all again."
        )

    finished: list[tuple[Run, dict[str, Any]]] = []
    skipped: list[dict[str, Any]] = []

    def save(waiting: list[Run]) -> dict[str, Any]:
        result = {"task": task.name, "metric": metric} | summarise(finished, scorers, size)
        chosen = next((run for run, _ in finished if run.recipe == result["recommended"]), None)
        result["command"] = chosen and _command(chosen, of_data, arguments, bool(folds))
        result |= {"skipped": skipped + [_skipped(run, "waiting", "It has not run yet.") for run in waiting]}
        result["data"] = description
        report = render_report(result)
        replace_text(folder / COMPARISON, f"{json.dumps(result, indent=2)}\n")
        replace_text(folder / REPORT, report)
        return result

    if not (folder / COMPARISON).is_file():
        save(runs)
    deadline = None if arguments.time_budget is None else started + 60 * arguments.time_budget
    unkeyed = {key: training[key] for key in training.keys() & {"hub_token"}}  # overrides that `Run.key` leaves out
    least = 0 if wants_hold_out else task.min_validation_examples
    unkeyed["min_validation_examples"] = sizing.get("min_validation_examples", least)
    for number, run in enumerate(runs, 1):
        logger.info("Run %d of %d: %s.", number, len(runs), run)
        is_new = run.stored() is None
        try:
            with enforcing_deadline(deadline if is_new else None):
                finished.append((run, outcome_of(run, data, scorers, unkeyed)))
        except OutOfTime:
            skipped.append(_skipped(run, "skipped", f"The time budget of {arguments.time_budget:g} min ran out."))
        except Exception as error:  # whatever ends one run, such as a lack of memory, must spare the others
            reason = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            logger.warning("%s failed: %s", run, reason)
            skipped.append(_skipped(run, "failed", " ".join(reason.split())[:600]))
        else:
            if is_new and number < len(runs):
                save(runs[number:])
    if finished or not json_object(folder / COMPARISON).get("models"):  # a failure does not replace a whole report
        result = save([])
    if not finished or not result["models"]:
        raise UserError(f"No model was trained. {skipped[0]['recipe']}: {skipped[0]['reason']}")
    logger.info("The report is %s.", folder / REPORT)
    return result


def _split_options(options: Mapping[str, Any]) -> tuple[ComparisonArguments, dict[str, Any], dict[str, Any]]:
    """Split the options into those of the comparison, of the data, and of training."""
    options = {key: value for key, value in options.items() if value is not None}
    if "seed" in options:
        if "seeds" in options:
            raise UserError("--seed and --seeds are both given. Leave one out.")
        options["seeds"] = options.pop("seed")
    own = field_types(ComparisonArguments)
    if unfit := (options.keys() - own) & _REFUSED_KEYS.keys():
        key = min(unfit)
        raise UserError(f"--{key} is not for a comparison. {_REFUSED_KEYS[key]}")
    of_training = field_types(TrainingArguments, ModelArguments, RunArguments) | config_keys()
    check_keys(options, own | DATA_KEYS | DATASET_KEYS | of_training)
    options.setdefault("seeds", TrainingArguments.seed)
    arguments = pop_arguments(ComparisonArguments, options)
    of_data = {key: options.pop(key) for key in list(options) if key in DATA_KEYS | DATASET_KEYS}
    return arguments, of_data, options


def _skipped(run: Run, status: str, reason: str) -> dict[str, Any]:
    return {"recipe": run.recipe, "seed": run.seed, "examples": run.size, "status": status, "reason": reason}


def _command(run: Run, of_data: Mapping[str, Any], arguments: ComparisonArguments, has_folds: bool) -> str:
    """Return the `reprlearn train` command for a run. It holds out the usual share, or after folds nothing."""
    flags: dict[str, Any] = {"train_file": "FILE"} if "train_dataset" in of_data else {}
    flags |= {key: value for key, value in of_data.items() if key not in DATASET_KEYS} | run.flags
    if has_folds:
        flags["validation_fraction"] = 0
    elif arguments.metric:
        flags["metric_for_best_model"] = arguments.metric
    words = ["reprlearn", "train", run.recipe]
    for key, value in flags.items():
        words += [f"--{key}", *map(str, as_list(value))]
    return shlex.join([*words, "--output_dir", str(Path(arguments.output_dir, "recommended"))])
