"""`reprlearn train`."""

import json
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.commands.known_keys import check_recipe_keys
from hf_reprlearn.commands.tables import print_table
from hf_reprlearn.options import key_help
from hf_reprlearn.tasks.flags import check_paths
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments

USAGE = "reprlearn train RECIPE [--output_dir FOLDER] [--key value ...]"

_KEYS_THAT_CHANGE_HELP = ("task", "model_type", "model_name_or_path", "teacher")  # they decide which others apply


def main(argv: Sequence[str]) -> None:
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Train a model and print its results.json. RECIPE is a name from `reprlearn recipes`, or a YAML file.\n"
            "Each flag is also a recipe key, and the flag wins. The output folder is out/RECIPE by default.",
            *describe_keys(argv, USAGE),
            "--seeds 1 2 3, or several --task_name values, train one run after another and end in a table.",
            "`reprlearn distill --help` has the keys of a run that learns from a --teacher.",
            sep="\n\n",
        )
        return
    recipe, overrides = checked_flags(argv, USAGE)
    with heavy_imports():
        from hf_reprlearn.training.run import is_sweep, train
        from hf_reprlearn.training.sweep import summary_table, sweep
    if is_sweep(overrides):
        if summary := run_recipe(sweep, recipe, overrides):
            print_table(*summary_table(summary))
    elif trained := run_recipe(train, recipe, overrides):
        print(json.dumps(trained.results, indent=2))


def checked_flags(argv: Sequence[str], usage: str) -> tuple[str, dict[str, Any]]:
    """Return the recipe and the flags, checked as far as they can be without torch."""
    recipe, overrides = parse_flags(argv, usage, "recipe")
    check_recipe_keys(recipe, overrides)
    check_paths(overrides)
    return recipe, overrides


def describe_keys(argv: Sequence[str], usage: str, **overrides: Any) -> list[str]:
    """Describe the keys that apply to the recipe on a command line, or without one those that all recipes share."""
    stock = "Every field of transformers.TrainingArguments is a flag too, such as --learning_rate."
    argv = [argument for argument in argv if not wants_help([argument])]
    if not argv or argv[0].startswith("-"):
        more = "With a RECIPE before --help, the keys of its data and of its model's shape are listed too."
        return [
            describe_flags("model", key_help(ModelArguments)),
            describe_flags("run", key_help(RunArguments)),
            more,
            stock,
        ]
    name, flags = parse_flags(argv, usage)
    flags = {key: value for key, value in flags.items() if key in _KEYS_THAT_CHANGE_HELP}
    with heavy_imports():
        from hf_reprlearn.training.recipe.model_keys import applicable_keys
        from hf_reprlearn.training.recipe.plan import load_recipe
    recipe = load_recipe(name, overrides | flags)
    keys = applicable_keys(recipe)
    return [
        describe_flags(f"data ({recipe.task.name})", key_help(recipe.task.arguments_class), only=keys["data"]),
        describe_flags("model", key_help(ModelArguments), only=keys["model"]),
        describe_flags("run", key_help(RunArguments), only=keys["run"]),
        textwrap.fill(
            " ".join(f"--{key}" for key in keys["shape"]),
            110,
            initial_indent="shape (see docs/reference/model-types.md): ",
            subsequent_indent="  ",
            break_on_hyphens=False,
        ),
        stock,
    ]


def run_recipe(function: Callable[..., Any], recipe: str, overrides: dict[str, Any]) -> Any:
    """Call `train`, `distill` or `sweep`. Only the first process gets the result, since it alone prints."""
    with heavy_imports():
        from hf_reprlearn.training.loop.heap import owning_process
        from hf_reprlearn.training.processes import is_first, leave_group
    try:
        with owning_process(), redirect_stdout(sys.stderr):  # `Trainer` prints its log to stdout
            result = function(recipe, **overrides)
        return result if is_first() else None
    finally:
        leave_group()
