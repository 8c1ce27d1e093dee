"""The `tasks` list of a multi-task recipe, checked."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from huggingface_hub.errors import StrictDataclassError

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.options import convert_all, field_types, fill, normal_key, option, require_at_least
from hf_reprlearn.tasks.classification.arguments import ONLY_FOR_CLASSIFIERS
from hf_reprlearn.tasks.classification.task import TextClassification
from hf_reprlearn.tasks.tagging.task import TokenClassification

SAMPLINGS = {"proportional": 1.0, "sqrt": 0.5, "uniform": 0.0}
"""The power of its number of examples to which a task's share is proportional."""

_UPDATES = ("alternate", "sum")
_KINDS: dict[str, Any] = {task.name: task for task in (TokenClassification, TextClassification)}
_HEAD_KEYS = {
    TokenClassification.name: ("head", "classifier_dropout"),
    TextClassification.name: (
        "head",
        "classifier_dropout",
        "pooling",
        "classifier_hidden_sizes",
        "classifier_activation",
    ),
}
_SHARED_TAGGING_KEYS = ("split_characters", "allow_unseen_tags")
_SOURCES = ("dataset_name", "data_dir", "train_file")
_LOCATIONS = (*_SOURCES, "dataset_config_name", "dataset_revision", "validation_file", "test_file")


@dataclass(kw_only=True)
class MultiTaskArguments(SourceArguments):
    """The tasks. A data key that is given here holds for each task that does not set it itself."""

    tasks: list[dict] | None = option("Each task's name, task, weight, share, head and data keys. As a flag, JSON.")
    task_updates: str = option("A step is of one task (alternate), or adds up the losses of all (sum).", "alternate")
    task_sampling: str = option("A task's share of the examples: proportional, sqrt or uniform.", "proportional")
    split_characters: bool | None = option("Tag each character, as in Chinese. Position digits are dropped.")
    allow_unseen_tags: bool = option("Score tags that a head cannot predict as errors, instead of stopping.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, known in (("task_updates", _UPDATES), ("task_sampling", tuple(SAMPLINGS))):
            if (value := getattr(self, key)) not in known:
                raise UserError(f"--{key} {value} is not one of {', '.join(known)}.{suggestion(value, known)}")
        if self.cross_validation:
            raise UserError("--cross_validation is not for several tasks. Leave it out.")
        if self.streaming:
            raise UserError("--streaming is not for several tasks. Leave it out; the data stays on disk all the same.")


@dataclass(kw_only=True)
class _Entry:
    name: str = ""
    task: str = TokenClassification.name
    weight: float = 1.0
    share: float = 1.0


class Member(NamedTuple):
    """One task of several. `weight` multiplies its loss, and `share` its examples. `head` has config fields."""

    name: str
    task: Any  # one of `_KINDS`
    weight: float
    share: float
    head: dict[str, Any]


def members_of(arguments: MultiTaskArguments, kinds: Mapping[str, str] | None = None) -> list[Member]:
    """Check the list. `kinds` are the tasks of a trained model's heads, all of which are meant if there is no list."""
    entries = arguments.tasks or [{"name": name} for name in kinds or ()]
    if not entries:
        raise UserError("`tasks` must list at least one task, each with a `name` and its data keys.")
    entries = [{normal_key(key): value for key, value in entry.items()} for entry in entries]
    members = [_member(entry, number, arguments, kinds) for number, entry in enumerate(entries, 1)]
    names = [member.name for member in members]
    for name in (name for name in names if names.count(name) > 1):
        raise UserError(f"Two tasks are called {name}. Give each a name of its own.")
    if all(entry.keys() & _SOURCES for entry in entries):
        for key in (key for key in _LOCATIONS if getattr(arguments, key)):
            raise UserError(f"Every task names its own data, so --{key} would not be used. Put it in a task.")
    return members


def _member(values: dict[str, Any], number: int, shared: MultiTaskArguments, kinds: Mapping[str, str] | None) -> Member:
    name = str(values.get("name", ""))
    if not re.fullmatch(r"\w[\w-]{0,59}", name) or isinstance(values["name"], bool):
        raise UserError(
            f"Task {number} of `tasks` needs a `name` of letters and digits. In YAML each task begins with a line such "
            "as `- name: entities`, and yes and no need quotes."
        )
    if kinds is not None and name not in kinds:
        raise UserError(f"The model has no head {name}, only {', '.join(kinds)}.{suggestion(name, kinds)}")
    kind = str(kinds[name] if kinds else values.get("task", _Entry.task))
    if kind not in _KINDS:
        raise UserError(f"The task {name} is {kind!r:.60}, but only {' and '.join(_KINDS)} can share an encoder.")
    task_class, of_config = _KINDS[kind], field_types(ReprlearnConfig)
    of_head = {key: of_config[key] for key in _HEAD_KEYS[kind]}
    values = convert_all(values, field_types(_Entry, task_class.arguments_class) | of_head, f"The task {name}")
    inherited = {key: getattr(shared, key) for key in (*field_types(SourceArguments), *_SHARED_TAGGING_KEYS)}
    if values.keys() & _SOURCES:
        inherited = {key: value for key, value in inherited.items() if key not in _LOCATIONS}
    for key in filter(values.get, ("cross_validation", "names_file", *ONLY_FOR_CLASSIFIERS)):
        raise UserError(f"The task {name} has {key}, which is not for several tasks. Leave it out.")
    if values.get("validation_fraction"):  # which then holds out however few, as it does for a whole recipe
        inherited["min_validation_examples"] = 0
    entry = fill(_Entry, values)
    with naming_task(name):
        require_at_least(entry, weight=0, share=1e-6)
        task = task_class(arguments=fill(task_class.arguments_class, inherited | values))
    return Member(name, task, entry.weight, entry.share, {key: values[key] for key in of_head if key in values})


@contextmanager
def naming_task(name: str, advice: str = "") -> Iterator[None]:
    """Put the task's name before the message of any `UserError` or invalid config, and `advice` after it."""
    try:
        yield
    except (UserError, StrictDataclassError) as error:
        reason = error.__cause__ if isinstance(error, StrictDataclassError) else error
        raise UserError(f"The task {name}: {reason}{advice}") from error
