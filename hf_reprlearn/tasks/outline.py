"""What loading a model needs to know of its task, without the task's code for data and training."""

from collections.abc import Mapping
from typing import Any

from hf_reprlearn.tasks.imports import imported


class TaskOutline:
    """Stands for a built-in `Task` class that has not been imported, since that imports `datasets` and the `Trainer`.

    Its attributes are those of `Task`, from an entry of the index. A class is imported when it is asked for.
    `class_name_endings` lacks the whole names of stock classes, which differ between releases of transformers.
    """

    def __init__(self, name: str, entry: Mapping[str, Any]) -> None:
        self.name, self._classes = name, entry["classes"]
        self.class_name_endings = tuple(entry["class_name_endings"])
        self.reads_text: bool = entry["reads_text"]
        self.needs_words: bool = entry["needs_words"]

    @property
    def auto_class(self) -> Any:
        return imported(*self._classes["auto"].split(":"))

    @property
    def pipeline_class(self) -> Any:
        return (path := self._classes["pipeline"]) and imported(*path.split(":"))

    def check_runnable(self, config: Any, source: str) -> None:
        """A built-in task can run every stock model of its kind, and every model that was trained for it."""
        if getattr(config, "task", None) not in (None, self.name):
            imported(*self._classes["task"].split(":")).check_runnable(config, source)
