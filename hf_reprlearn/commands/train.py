"""`reprlearn train`."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

from torch import distributed

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.commands.tables import print_table
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.registry import all_tasks
from hf_reprlearn.training.processes import is_distributed, is_first
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments
from hf_reprlearn.training.recipe.plan import config_keys
from hf_reprlearn.training.run import Trained, is_sweep, train
from hf_reprlearn.training.sweep import summary_table, sweep

USAGE = "reprlearn train RECIPE [--output_dir FOLDER] [--key value ...]"


def main(argv: Sequence[str]) -> None:
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Train a model and print its results.json. RECIPE is a name from `reprlearn recipes`, or a YAML file.\n"
            "Each flag is also a recipe key, and the flag wins. The output folder is out/RECIPE by default.",
            *(describe_flags(f"data ({name})", task.arguments_class) for name, task in all_tasks().items()),
            describe_flags("model", ModelArguments),
            describe_flags("run", RunArguments),
            f"shape (see docs/recipes.md):\n  {' '.join(f'--{key}' for key in config_keys())}",
            "--seeds 1 2 3, or several --task_name values, train one run after another and end in a table.",
            "Every field of transformers.TrainingArguments is a flag too, such as --learning_rate.",
            "`reprlearn distill --help` has the keys of a run that learns from a --teacher.",
            sep="\n\n",
        )
        return
    if is_sweep(parse_flags(argv, USAGE)[1]):
        if summary := _run(sweep, argv, USAGE):
            print_table(*summary_table(summary))
    elif results := run_recipe(train, argv, USAGE):
        print(json.dumps(results, indent=2))


def run_recipe(function: Callable[..., Trained], argv: Sequence[str], usage: str) -> dict[str, Any] | None:
    return _run(lambda recipe, **overrides: function(recipe, **overrides).results, argv, usage)


def _run(function: Callable[..., dict[str, Any]], argv: Sequence[str], usage: str) -> dict[str, Any] | None:
    """Return the results to the first process, which alone prints them."""
    recipe, overrides = parse_flags(argv, usage)
    if "recipe" in overrides:
        raise UserError(f"--recipe is not a flag. Usage: {usage}")
    try:
        with redirect_stdout(sys.stderr):  # where `Trainer` prints its log
            results = function(recipe, **overrides)
        return results if is_first() else None
    finally:
        if is_distributed():
            distributed.destroy_process_group()
