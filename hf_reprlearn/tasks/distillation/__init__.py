"""Learning from a teacher's predictions (Liang et al. 2008; Hinton et al. 2015)."""

from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.classification.distillation import DistilledClassification
from hf_reprlearn.tasks.distillation.base import DistillationArguments
from hf_reprlearn.tasks.tagging.distillation import DistilledTagging

__all__ = ["DISTILLED", "DistillationArguments"]

DISTILLED: dict[str, type[Task]] = {task.name: task for task in (DistilledTagging, DistilledClassification)}
"""What a task becomes in a recipe that names a teacher."""
