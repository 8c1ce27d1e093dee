"""The pages of recipe keys: those of every recipe, of each task, and of each model type."""

import dataclasses
import inspect
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import griffe

from docs.templates.reference.markdown import Pages, codes, prose, summary, table
from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.heads import HEAD_FIELDS
from hf_reprlearn.modeling.registry import ARCHITECTURES, COMPOSITE, PREFIX
from hf_reprlearn.options import field_types
from hf_reprlearn.tasks.distillation.base import DistillationArguments
from hf_reprlearn.tasks.registry import aliases_of, all_tasks, student_of
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments
from hf_reprlearn.training.recipe.plan import Recipe

GENERAL = {"Run": RunArguments, "Model": ModelArguments, "Data": SourceArguments, "Teacher": DistillationArguments}
"""The dataclasses of the keys that no single task owns, by their headings."""

Rows = dict[str, tuple[str, str]]
"""The default and the meaning of each key, as Markdown."""


def pages() -> Pages:
    general = [
        "# Keys of every recipe",
        "Each key of a [recipe](../recipes.md) is also a flag of `reprlearn train` and an argument of "
        "`hf_reprlearn.train`. [Tasks](tasks.md) and [model types](model-types.md) add keys of their own, and so does "
        "[`TrainingArguments`](../recipes.md#training). `reprlearn train RECIPE --help` lists one recipe's.",
    ]
    for heading, cls in GENERAL.items():
        general += [f"## {heading}", summary(cls), _table(_rows(cls))]
    return {"keys": general, "tasks": list(_tasks()), "model-types": list(_model_types())}


def _tasks() -> Iterator[str]:
    yield "# Keys by task"
    yield (
        "The key `task` takes one of these names. Each section has the task's models, and the keys in which it differs "
        "from [every recipe](keys.md). The keys of a model's shape and of its head are under its "
        "[model type](model-types.md)."
    )
    shared = _rows(SourceArguments)
    for name, task in all_tasks().items():
        own = _rows(task.arguments_class)
        yield from (f"## {name}", summary(task), _listed("Also called", aliases_of(task)))
        yield table(("Model types", "Keys of their head", "Their own defaults"), _models_of(task))
        yield _table({key: row for key, row in own.items() if shared.get(key) != row})
        yield _listed("Takes these [data keys](keys.md#data) unchanged:", [k for k in own if shared.get(k) == own[k]])
        try:
            yield _listed("With no other key set, it has the defaults", _settings(task.defaults({})))
        except UserError as error:  # it trains nothing
            yield prose(str(error))
        yield _listed("Refuses", task.refused_keys)
        with suppress(UserError):  # it has no student
            taught = _rows(student_of(task).arguments_class)
            known = own | _rows(DistillationArguments)
            added = _table({key: row for key, row in taught.items() if key not in known})
            yield f"It can learn from a [teacher](keys.md#teacher){', and then also takes:' if added else '.'}"
            yield added


def _models_of(task: Any) -> list[tuple[str, ...]]:
    """Return a row for each group of model types whose heads for this task have the same keys and defaults."""
    alike = defaultdict(list)
    for name, (config_class, models) in sorted(ARCHITECTURES.items()):
        if model := task.model_class(models):
            choices = {"head": f" ({', '.join(model.head_choices)})"} if model.head_choices else {}
            keys = (f"`{key}`{choices.get(key, '')}" for key in _config_keys(task, config_class) if key in HEAD_FIELDS)
            alike[", ".join(keys), codes(_settings(model.head_defaults))].append(name.removeprefix(PREFIX))
    return [(", ".join(f"[{name}](model-types.md#{name})" for name in names), *row) for row, names in alike.items()]


def _model_types() -> Iterator[str]:
    yield "# Keys by model type"
    yield (
        "The key `model_type` takes one of these names. With `model_name_or_path` the encoder's shape is fixed, "
        "and only the keys of the head and rates such as dropout can be set. [Keys by task](tasks.md) says which "
        "keys each head reads."
    )
    shared = _config_rows(ReprlearnConfig, ReprlearnConfig.recipe_keys())
    yield from ("## Heads of any model type", _table(shared))
    for name, (config_class, models) in sorted(ARCHITECTURES.items()):
        tasks = {own: task for own, task in all_tasks().items() if task.model_class(models)}
        used = {key for task in tasks.values() for key in _config_keys(task, config_class)}
        rows = _config_rows(config_class, used if tasks else config_class.recipe_keys())
        yield from (f"## {name.removeprefix(PREFIX)}", f"`{config_class.__name__}`: {summary(config_class)}")
        if name == COMPOSITE:
            yield "Choose it by naming the encoder in `model_name_or_path`."
        links = ", ".join(f"[{own}](tasks.md#{own})" for own in tasks)
        yield f"Tasks: {links}." if tasks else "No task trains it from scratch."
        yield _table({key: row for key, row in rows.items() if shared.get(key) != row})


def _config_keys(task: Any, config_class: type) -> list[str]:
    """Ask a recipe that has nothing but its task which config fields it can set."""
    return Recipe(**dict.fromkeys(field_types(Recipe)) | {"task": task}).config_keys(config_class)


def _rows(cls: type) -> Rows:
    fields = (field for field in dataclasses.fields(cls) if field.init)
    return {field.name: (_default(field), prose(field.metadata.get("help", ""))) for field in fields}


def _config_rows(config_class: type, keys: Collection[str]) -> Rows:
    """A config's fields are explained under `Args:` in its docstring, or in that of a base class."""
    own = [base for base in reversed(config_class.__mro__) if base.__module__.startswith("hf_reprlearn.")]
    meanings = {key: text for base in own for key, text in _arguments(base).items()}
    fields = (field for field in dataclasses.fields(config_class) if field.name in keys)
    return {field.name: (_default(field), prose(meanings.get(field.name, ""))) for field in fields}


@cache
def _arguments(cls: type) -> dict[str, str]:
    sections = griffe.parse_google(griffe.Docstring(inspect.cleandoc(cls.__doc__ or "")), warnings=False)
    listed = (each for part in sections if part.kind is griffe.DocstringSectionKind.parameters for each in part.value)
    return {each.name: each.description for each in listed}


def _default(field: dataclasses.Field[Any]) -> str:
    value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    return "" if value is None or value is dataclasses.MISSING else f"`{_as_yaml(value)}`"


def _as_yaml(value: Any) -> str:
    return value if value and isinstance(value, str) else json.dumps(value)


def _settings(values: Mapping[str, Any]) -> list[str]:
    return [f"{key}: {_as_yaml(value)}" for key, value in values.items() if value is not None]


def _listed(opening: str, names: Collection[str]) -> str:
    return f"{opening} {codes(names)}." if names else ""


def _table(rows: Rows) -> str:
    return table(("Key", "Default", "Meaning"), ((f"`{key}`", *row) for key, row in rows.items()))
