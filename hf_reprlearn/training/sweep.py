"""One recipe with several seeds, or on several of a benchmark's tasks."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

from hf_reprlearn.data.in_memory import pop_datasets
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.records import SCORES, main_score, scored_sets
from hf_reprlearn.options import convert
from hf_reprlearn.storage.contents import RESULTS, json_object
from hf_reprlearn.storage.files import replace_text
from hf_reprlearn.storage.folders import check_not_in_the_way
from hf_reprlearn.tasks.base import Suite
from hf_reprlearn.training.cross_validation import spread
from hf_reprlearn.training.output.folder import has_begun, holding
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe.plan import Recipe, load_recipe
from hf_reprlearn.training.run import train

logger = logging.getLogger(__name__)

SUMMARY = "summary.json"

_SINGLE_RUN_KEYS = ("dry_run", "push_to_hub", "hub_model_id")


def sweep(
    recipe: str | os.PathLike[str],
    seeds: int | Sequence[int] | None = None,
    task_name: str | Sequence[str] | None = None,
    **overrides: Any,
) -> dict[str, Any]:
    """Train a recipe with several seeds, or on several tasks of a benchmark, and summarise the scores.

    Each run goes in `output_dir/TASK/seed-N`. A run that has finished is not trained again, and one that was
    interrupted is resumed.

    Args:
        recipe: The name of a bundled recipe, or a YAML file.
        seeds: One seed or several. By default the recipe's.
        task_name: One task or several, such as GLUE's "mrpc" and "rte". By default the recipe's.
        **overrides: Recipe keys, as for `train`.

    Returns:
        The content of `summary.json`: the `recipe`, the `seeds`, and `scores`, which has a row for each task, split and
            metric, with its `mean`, `std` and `values`.

    Examples:
        >>> data = {"train_file": "train.conll", "test_file": "test.conll"}
        >>> summary = hf_reprlearn.sweep("quickstart", seeds=[1, 2], output_dir="runs", max_steps=2, **data)
        >>> [(row["split"], row["metric"], len(row["values"])) for row in summary["scores"] if row["is_main"]]
        [('test', 'f1', 2)]
    """
    if seeds is not None and "seed" in overrides:
        raise UserError("--seed and --seeds are both given. Leave one out.")
    for key in filter(overrides.get, _SINGLE_RUN_KEYS):
        raise UserError(f"--{key} is for one run. Leave it out, or give one seed and one task.")
    keys = dict(overrides)
    own_data = "train" in pop_datasets(keys)
    plan = load_recipe(recipe, keys, own_data)
    numbers = [plan.training.get("seed", 42)] if seeds is None else convert(seeds, list[int], "--seeds")
    if not numbers or not 0 <= min(numbers) <= max(numbers) < 2**32:
        raise UserError("--seeds needs one or more whole numbers from 0, such as --seeds 1 2 3.")
    tasks = [""] if task_name is None else convert(task_name, list[str], "--task_name")
    if len(tasks) > 1 and (own_data or plan.values.get("train_file")):
        raise UserError("Several --task_name values name a benchmark's tasks. Leave your own training data out.")
    for task in filter(None, tasks):
        of_task = load_recipe(recipe, keys | {"task_name": task}, own_data).task
        if len(tasks) > 1:  # read every task's data now, so that a bad one fails before any training
            of_task.load_splits(numbers[0], {})
    if suite := plan.task.suite:
        tasks = [suite.benchmark_named(task) or task for task in tasks]
    tasks, numbers = list(dict.fromkeys(tasks)), list(dict.fromkeys(numbers))
    with holding(plan.output_dir):
        on_first(lambda: _check_folder(plan.output_dir))
        return _run_all(recipe, plan, tasks, numbers, overrides)


def _check_folder(folder: Path) -> None:
    if (folder / RESULTS).is_file():
        raise UserError(f"--output_dir {folder} holds the model of one run. Name another folder.")
    if not {"recipe", "seeds", "scores"} <= json_object(folder / SUMMARY).keys():
        check_not_in_the_way(folder, [SUMMARY])


def _run_all(
    recipe: str | os.PathLike[str], plan: Recipe, tasks: list[str], numbers: list[int], overrides: dict[str, Any]
) -> dict[str, Any]:
    runs: dict[str, list[dict[str, Any]]] = {task: [] for task in tasks}
    for task, seed in ((task, seed) for task in tasks for seed in numbers):
        folder = plan.output_dir / Path(task).name / f"seed-{seed}"
        logger.info("Run %d of %d: %s", sum(map(len, runs.values())) + 1, len(tasks) * len(numbers), folder)
        goes_on = on_first(lambda folder=folder: has_begun(folder)) and not plan.run.overwrite  # type: ignore[misc]
        own = {"output_dir": folder, "seed": seed, "resume_from_checkpoint": True if goes_on else None}
        runs[task].append(train(recipe, **overrides | own | ({"task_name": task} if task else {})).results)
    suite = plan.task.suite
    official = suite.scores if suite else {}
    summary: dict[str, Any] = {
        "recipe": plan.name,
        "seeds": numbers,
        "scores": [row for task in runs for row in _rows(task, runs[task], official.get(task))],
    }
    if suite and len(tasks) > 1 and runs.keys() <= official.keys():
        summary[f"{suite.name.lower()}_average"] = _average(suite, runs)
    on_first(lambda: replace_text(plan.output_dir / SUMMARY, f"{json.dumps(summary, indent=2, ensure_ascii=False)}\n"))
    return summary


def _scored_sets(results: dict[str, Any]) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    """Count a cross-validation as one more split, with the means of its folds."""
    if scores := results.get("cross_validation", {}).get("scores"):
        yield "cross_validation", None, {name: score["mean"] for name, score in scores.items()}
    yield from scored_sets(results)


def _rows(task: str, runs: Sequence[dict[str, Any]], official: Sequence[str] | None) -> Iterator[dict[str, Any]]:
    """Yield a row for each score of each split. `part` names the head or the test file, if there are several."""
    by_set = defaultdict(list)
    for split, part, scores in chain.from_iterable(map(_scored_sets, runs)):
        by_set[split, part].append(scores)
    for (split, part), scored in by_set.items():
        if len(scored) < len(runs):
            logger.warning(
                "Only %d of the %d runs have %s scores, so the summary leaves those out. To train all of them alike, "
                "pass --overwrite, and --min_validation_examples 0 for a hold-out in each.",
                *(len(scored), len(runs), split),
            )
            continue
        shown = official or [main_score(scored[0])]
        for name in dict.fromkeys([*shown, *SCORES, "mse"]):
            if None not in (values := [scores.get(name) for scores in scored]):
                row = {"task": task or None, "split": split, "part": part, "metric": name, "is_main": name in shown}
                yield row | spread(values)


def _average(suite: Suite, runs: Mapping[str, Sequence[dict[str, Any]]]) -> dict[str, Any]:
    """Count each task once, with the mean of its official scores over its test sets (Wang et al. 2019)."""

    def of_task(task: str, results: dict[str, Any]) -> list[float | None]:
        sets = [scores for split, scores in results["metrics"].items() if split != "validation"]
        return [scores[name] for scores in sets or results["metrics"].values() for name in suite.scores[task]]

    by_task = [[fmean(score or 0 for score in of_task(task, each)) for each in runs[task]] for task in runs]
    return {"tasks": list(runs)} | spread([fmean(of_seed) for of_seed in zip(*by_task, strict=True)])


def summary_table(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows that show the main scores."""

    def figures(row: dict[str, Any]) -> list[str]:
        spread = "" if row["std"] is None else f"{row['std']:.4f}"
        return [f"{row['mean']:.4f}", spread, *(f"{value:.4f}" for value in row["values"])]

    rows = [
        [" ".join(filter(None, (row["task"], row["part"], row["split"]))), row["metric"], *figures(row)]
        for row in summary["scores"]
        if row["is_main"]
    ]
    for key in (key for key in summary if key.endswith("_average")):
        name, average = key.removesuffix("_average").upper(), summary[key]
        rows.append([f"{name} average of {len(average['tasks'])} tasks", "", *figures(average)])
    return ["data", "score", "mean", "std", *(f"seed {seed}" for seed in summary["seeds"])], rows
