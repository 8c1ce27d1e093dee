"""Writing `tasks/index.json`. Run `python -m hf_reprlearn.commands.indexing` after a change to a task or a flag."""

import json
import re
from contextlib import suppress
from typing import Any

from hf_reprlearn.analysis.comparison import ComparisonArguments
from hf_reprlearn.analysis.plots import KINDS, options_of, usage_of
from hf_reprlearn.analysis.probing import ProbeArguments
from hf_reprlearn.analysis.probing.images import IMAGE_KEYS
from hf_reprlearn.analysis.task_detection import DATA_KEYS
from hf_reprlearn.data.in_memory import DATASET_KEYS
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import field_types, key_help, output_paths
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.distillation.base import DistillationArguments
from hf_reprlearn.tasks.index import INDEX_FILE, task_flags
from hf_reprlearn.tasks.registry import aliases_of, all_tasks, is_built_in, student_of
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments
from hf_reprlearn.training.recipe.plan import config_keys
from hf_reprlearn.workflows.conversion import conversion_classes
from hf_reprlearn.workflows.evaluation import EvaluationArguments
from hf_reprlearn.workflows.model_conversion import model_types


def build_index() -> dict[str, Any]:
    """Describe the built-in tasks and the commands' flags."""
    tasks = {name: task for name, task in all_tasks().items() if is_built_in(task)}
    return {
        "tasks": {name: _entry(task) for name, task in tasks.items()},
        "commands": {
            "compare": key_help(ComparisonArguments),
            "convert": key_help(*conversion_classes()),
            "distill": key_help(DistillationArguments),
            "evaluate": key_help(EvaluationArguments),
            "probe": key_help(ProbeArguments),
        },
        "recipe_keys": sorted(config_keys() | field_types(ModelArguments, RunArguments)),
        "labelled_data_keys": sorted(DATA_KEYS),
        "image_data_keys": sorted(IMAGE_KEYS.keys() - DATA_KEYS.keys()),
        "dataset_keys": sorted(DATASET_KEYS),
        "output_keys": sorted(
            output_paths({}, EvaluationArguments, *(each.arguments_class for each in tasks.values()))
        ),
        "model_types": list(model_types()),
        "plots": {
            kind: {
                "usage": usage_of(kind),
                "options": options_of(kind),
                "summary": str(draw.__doc__).partition("\n")[0],
            }
            for kind, draw in KINDS.items()
        },
    }


def _entry(task: type[Task]) -> dict[str, Any]:
    student_keys = []
    with suppress(UserError):  # it has no student
        student_keys = sorted(field_types(student_of(task).arguments_class))
    return {
        "aliases": aliases_of(task),
        "classes": {
            "task": _path(task),
            "auto": f"{task.auto_class.__module__.partition('.')[0]}:{task.auto_class.__name__}",
            "pipeline": task.pipeline_class and _path(task.pipeline_class),
        },
        "class_name_endings": [ending for ending in task.class_name_endings if ending.startswith("For")],
        "reads_text": task.reads_text,
        "needs_words": task.needs_words,
        "list_key": task.list_key,
        "training_class": task.training_class.__name__,
        "student_keys": student_keys,
    } | task_flags(task)


def _path(cls: type) -> str:
    return f"{cls.__module__}:{cls.__name__}"


if __name__ == "__main__":
    text = json.dumps(build_index(), indent=1)
    text = re.sub(r"\[\n[^]]*]", lambda found: json.dumps(json.loads(found[0])), text)  # each list on one line
    INDEX_FILE.write_text(f"{text}\n", encoding="utf-8")
