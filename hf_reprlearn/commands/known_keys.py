"""Refusing a key that no task has, before the library is imported. The library checks all the others."""

from collections.abc import Collection, Mapping
from typing import Any

from hf_reprlearn.commands.private_api import training_keys
from hf_reprlearn.options import check_keys
from hf_reprlearn.tasks.imports import is_deferred
from hf_reprlearn.tasks.index import read_index
from hf_reprlearn.training.recipe.arguments import RunArguments
from hf_reprlearn.training.recipe.catalogue import read_recipe


def check_recipe_keys(recipe: str, flags: Mapping[str, Any]) -> None:
    """Refuse a recipe that cannot be read, or an unknown key in it or among the flags."""
    if not is_deferred():
        return
    index, (_, source, written) = read_index(), read_recipe(recipe)
    values, tasks = written | dict(flags), index["tasks"]
    usual = next((name for name, task in tasks.items() if task["list_key"] in values), RunArguments.task)
    task = next((task for name, task in tasks.items() if values.get("task", usual) in (name, *task["aliases"])), None)
    if task is not None:
        own = [*task["keys"], "teacher"] if values.get("teacher") in (None, "null") else task["student_keys"]
        for keys, place in ((written, source), (flags, None)):
            refuse_unknown(keys, own, task["training_class"], place)


def refuse_unknown(
    keys: Collection[str], own: Collection[str], training_class: str = "TrainingArguments", source: str | None = None
) -> None:
    """Refuse a key that is neither one of `own` nor a key of any recipe.

    The message suggests one of `own`, of `training_class`, or of those that all recipes share.
    """
    index = read_index()
    tasks, known = index["tasks"].values(), {*own, *index["recipe_keys"]}
    elsewhere = {"seeds", *index["dataset_keys"]}.union(*([*task["keys"], *task["student_keys"]] for task in tasks))
    if not is_deferred() or not (unknown := [key for key in keys if key not in known and key not in elsewhere]):
        return
    of_trainer = {name: training_keys(name) for name in {task["training_class"] for task in tasks}}
    if None not in of_trainer.values():
        unknown = [key for key in unknown if not any(key in each for each in filter(None, of_trainer.values()))]
        check_keys(unknown, known.union(of_trainer[training_class] or ()), source)
