"""The table of tasks: registering one, and finding one by its name or from a model's config.

The built-in tasks are found on first use, by importing `task.py` and `distillation.py` from each folder of this
package. No task is imported by name, so any task's module may import this one. To load a model, the
outlines that the index has of them are enough.
"""

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.tasks.imports import paused_collection
from hf_reprlearn.tasks.index import read_index, task_flags
from hf_reprlearn.tasks.outline import TaskOutline

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

    from hf_reprlearn.tasks.base import Task

TaskType: TypeAlias = type["Task"]
Outline: TypeAlias = TaskType | TaskOutline
"""A task's class, or what stands for it until it is imported. Compare two by their names."""

TaskClass = TypeVar("TaskClass", bound=TaskType)

_TASKS: dict[str, TaskType] = {}  # by name and by alias
_STUDENTS: dict[str, TaskType] = {}


def register_task(*, aliases: Iterable[str] = ()) -> Callable[[TaskClass], TaskClass]:
    """Return a class decorator that makes a `Task` known to recipes, commands and the Python functions.

    Write `@register_task()` above the class, with the parentheses.

    Args:
        aliases: Other names that `--task` accepts, beside the class's `name`.

    Returns:
        The decorator, which returns the class unchanged.

    Raises:
        ValueError: If another task has the name or one of the aliases.
    """

    def register(task: TaskClass) -> TaskClass:
        _add(_TASKS, [task.name, *aliases], task)
        return task

    return register


def register_student(task: TaskClass) -> TaskClass:
    """Register the class that replaces the task of the same `name` in a recipe that names a `teacher`."""
    _add(_STUDENTS, [task.name], task)
    return task


def _add(table: dict[str, TaskType], names: list[str], task: TaskType) -> None:
    """A class may replace an earlier definition of itself, as it does when a notebook's cell is run again."""
    if not is_built_in(task):
        _import_built_in_tasks()
    for name in names:
        taken = table.get(name, task)
        if (taken.__module__, taken.__qualname__) != (task.__module__, task.__qualname__):
            raise ValueError(f"The task name {name!r} is taken by {taken.__name__}; give {task.__name__} its own.")
    table.update(dict.fromkeys(names, task))


def is_built_in(task: TaskType) -> bool:
    return task.__module__.startswith(f"{__package__}.")


def aliases_of(task: TaskType) -> list[str]:
    return [name for name, each in _TASKS.items() if each is task and name != task.name]


def task_modules(*names: str) -> Iterator[str]:
    """Yield the full name of every module of a task's folder that has one of these names."""
    for folder in pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}."):
        if folder.ispkg:
            yield from filter(importlib.util.find_spec, (f"{folder.name}.{name}" for name in names))


@cache
def _import_built_in_tasks() -> None:
    with paused_collection():
        for module in task_modules("task", "distillation"):
            importlib.import_module(module)


def _outlines() -> dict[str, Outline]:
    """Return every task by its name, in alphabetical order, and import none."""
    tasks: dict[str, Outline] = {name: TaskOutline(name, entry) for name, entry in read_index()["tasks"].items()}
    tasks.update((task.name, task) for task in _TASKS.values())
    return {name: tasks[name] for name in sorted(tasks)}


def outline_named(name: str) -> Outline:
    """Return the outline of the task with this name or alias."""
    known = (own for own, entry in read_index()["tasks"].items() if name in (own, *entry["aliases"]))
    return _outlines()[own] if (own := next(known, None)) else task_named(name)


def flags_by_task() -> dict[str, dict[str, Any]]:
    """Return the `task_flags` of every task by its name, in alphabetical order, and import none."""
    indexed = read_index()["tasks"]
    return {name: indexed.get(name) or task_flags(task) for name, task in _outlines().items()}


def all_tasks() -> dict[str, TaskType]:
    """Return every registered task by its name, in alphabetical order."""
    _import_built_in_tasks()
    return {name: task for name, task in sorted(_TASKS.items()) if name == task.name}


def task_named(name: str) -> TaskType:
    """Return the task with this name or alias."""
    tasks = all_tasks()
    if name not in _TASKS:
        raise UserError(f"There is no task {name!r}. Choose from: {', '.join(tasks)}.{suggestion(name, tasks)}")
    return _TASKS[name]


def student_of(task: TaskType) -> TaskType:
    """Return the class that trains for `task` from a teacher's predictions."""
    _import_built_in_tasks()
    if task.name not in _STUDENTS:
        known = ", ".join(sorted(_STUDENTS, reverse=True))
        raise UserError(f"--teacher is for {known}, and this recipe's task is {task.name}.")
    return _STUDENTS[task.name]


def task_name(config: "PreTrainedConfig") -> str:
    """Name the task of a model's head, or return "" if it has none that is known.

    Our configs record their task. A stock config shows it in its class name, as in `BertForTokenClassification`.
    """
    if recorded := getattr(config, "task", None):
        return recorded
    for tasks in (_outlines, all_tasks):  # only the classes know every stock name
        for task in tasks().values():
            if any(name.endswith(task.class_name_endings) for name in config.architectures or ()):
                return task.name
    return ""


def task_of(config: "PreTrainedConfig", source: str) -> Outline:
    """Return the outline of the task of a model's head. `source` names the model in the error if there is none."""
    if task := _outlines().get(task_name(config)):
        return task
    if name := task_name(config):
        raise UserError(
            f"{source} is a model for {name!r:.60}, a task that is not registered. Import the module that defines it "
            "first, and use the Python functions."
        )
    raise UserError(
        f"{source} has no head that we can run. Train one with `reprlearn train RECIPE --model_name_or_path MODEL`. "
        "To compare its vectors of texts, add --task sentence-similarity, or to classify by them, --task zero-shot."
    )
