"""A recipe and its overrides, checked and sorted by who reads each key."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig

from hf_reprlearn.data.in_memory import refuse_second_source
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.heads import HEAD_FIELDS, HEAD_KEYS
from hf_reprlearn.modeling.registry import ARCHITECTURES
from hf_reprlearn.options import convert_all, field_types, fill, under_known_names
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.distillation.base import DistillationArguments
from hf_reprlearn.tasks.loading import load_config
from hf_reprlearn.tasks.registry import all_tasks, student_of, task_named
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments
from hf_reprlearn.training.recipe.catalogue import bundled_recipes, read_recipe

_DATA_KEYS = (
    *("dataset_name", "dataset_config_name", "dataset_revision", "data_dir"),
    *("train_file", "validation_file", "test_file", "encoding", "text_column_name", "label_column_name"),
    *("task_name", "text_column_names", "source_lang", "target_lang", "rename_labels"),
    *("feature_column_names", "image_column_name", "train_labels_file", "validation_labels_file", "test_labels_file"),
)
_ATTENTION_DROPOUT_NAMES = ("attention_probs_dropout_prob", "attention_dropout", "attn_pdrop")
_BATCH_SIZES = ("max_tokens_per_batch", "per_device_train_batch_size")
_STEP_KEYS = ("learning_rate", "head_learning_rate", "num_train_epochs", "max_steps", "min_steps")
ONE_RUN_ONLY = (
    "output_dir",
    "overwrite",
    "dry_run",
    "resume_from_checkpoint",
    "push_to_hub",
    "public",
    "hub_model_id",
    "hub_private_repo",
    "hub_revision",
)
"""The keys that choose a run's output and its publishing. They are left out of saved recipes and checksums."""

CHOOSING_KEYS = ("metric_for_best_model", "early_stopping_patience", "load_best_model_at_end")
"""The keys that ask for validation data to choose a checkpoint."""

VECTOR_KEYS = (
    *("word_vectors", "freeze_word_vectors", "keep_unseen_words", "max_word_vectors"),
    *("word_vector_length", "center_word_vectors"),
)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything that decides a run.

    `values` holds every key that was set, and `overrides` those of them that came from flags. `config` and `training`
    are the ones that go to the model's config and to `TrainingArguments`. The Hub token is in none of them.
    """

    name: str
    values: dict[str, Any]
    overrides: dict[str, Any]
    task: Task
    model: ModelArguments
    run: RunArguments
    config: dict[str, Any]
    training: dict[str, Any]
    token: str | None = dataclasses.field(repr=False)

    @property
    def hub_options(self) -> dict[str, Any]:
        return {"token": self.token, "trust_remote_code": self.model.trust_remote_code}

    @property
    def model_options(self) -> dict[str, Any]:
        """The Hub options for loading `model_name_or_path`."""
        return self.hub_options | {"revision": self.model.model_revision}

    @cached_property
    def saved_config(self) -> PreTrainedConfig:
        """The config of `model_name_or_path`. It is loaded once and shared, so copy it before changing it."""
        return load_config(str(self.model.model_name_or_path), **self.model_options)

    @property
    def grows(self) -> bool:
        """Whether a saved head gains the labels that it lacks."""
        return self.run.grow and self.task.grows_labels

    @property
    def default_keys(self) -> set[str]:
        """The keys that the user did not choose: those of a bundled recipe that no flag overrides."""
        return self.values.keys() - self.overrides.keys() if self.name in bundled_recipes() else set()

    @property
    def output_dir(self) -> Path:
        return Path(self.training.get("output_dir") or Path("out", self.name.removesuffix(".yaml"))).expanduser()

    def config_keys(self, config_class: Any) -> list[str]:
        """Name the config fields that this recipe can set: the encoder's, and those of its task's head."""
        if config_class.model_type not in ARCHITECTURES:
            return []
        model_class = self.task.model_class(config_class.models)
        unused = (HEAD_FIELDS - getattr(model_class, "head_fields", set())) | self.task.unused_keys
        return [key for key in config_class.recipe_keys() if key not in unused]

    def resolved(self, model_config: PreTrainedConfig) -> dict[str, Any]:
        """Return a recipe that repeats the run even if the library's defaults change."""
        values: dict[str, Any] = {}
        for arguments in (self.run, self.model, self.task.arguments):
            values |= dataclasses.asdict(arguments)
        shape = usable = self.config_keys(type(model_config))
        if self.model.model_name_or_path is not None:
            shape = [key for key in shape if key in HEAD_KEYS and not key.endswith("dropout")]
        values |= {key: getattr(model_config, key) for key in shape}
        values |= {key: value for key, value in self.values.items() if key in shape or key not in self.config}
        values |= {key: getattr(model_config, key) for key in self.config if key in usable}
        values |= self.task.keys_from_config(model_config)
        if "attention_dropout" in self.config and (name := attention_dropout_field(model_config.get_text_config())):
            values["attention_dropout"] = getattr(model_config.get_text_config(), name)
        return {
            key: value
            for key, value in values.items()
            if key not in ONE_RUN_ONLY and (value is not None or key in self.values)
        }


def attention_dropout_field(config: PreTrainedConfig) -> str | None:
    """Name the stock config's field that the recipe key `attention_dropout` sets, if it has one."""
    return next((name for name in _ATTENTION_DROPOUT_NAMES if hasattr(config, name)), None)


def config_keys() -> dict[str, Any]:
    """The config fields of all architectures that a recipe may set, with their types."""
    keys: dict[str, Any] = {}
    for architecture in ARCHITECTURES.values():
        kinds = field_types(architecture.config_class)
        keys |= {key: kinds[key] for key in architecture.config_class.recipe_keys()}
    return keys


def load_recipe(recipe: str | os.PathLike[str], overrides: Mapping[str, Any], own_data: bool = False) -> Recipe:
    """Read and check a recipe. Nothing is downloaded or written. With `own_data`, training data is in memory."""
    name, source, written = read_recipe(recipe)
    keys = written.keys() | overrides.keys()
    usual = next((task.name for task in all_tasks().values() if task.list_key in keys), RunArguments.task)
    task_class = task_named(str(overrides.get("task", written.get("task", usual))))
    if overrides.get("teacher", written.get("teacher")) in (None, "null"):
        written = _without_teacher(written, overrides, task_class)
    else:
        task_class = student_of(task_class)
    training_keys = field_types(task_class.training_class) | {"resume_from_checkpoint": bool | str | None}
    known = training_keys | config_keys() | field_types(ModelArguments, RunArguments, task_class.arguments_class)
    known |= {"teacher": str | None}
    written, overrides = under_known_names(written, known), under_known_names(overrides, known)
    of_any_task = field_types(*(task.arguments_class for task in all_tasks().values()))
    if foreign := (overrides.keys() - known) & of_any_task.keys():
        key = min(foreign)
        listed = task_class.list_key
        hint = f" A key of one task goes in its entry of `{listed}`." if listed else suggestion(key, known)
        raise UserError(f"--{key} is not a known key of {task_class.name}, this recipe's task.{hint}")
    written, overrides = convert_all(written, known, source), convert_all(overrides, known)
    token = overrides.pop("hub_token", written.pop("hub_token", None))

    is_bundled = source in bundled_recipes()
    written = _without_replaced_keys(written, overrides, own_data, is_bundled)
    values = written | overrides
    if checkpoint := values.get("resume_from_checkpoint"):
        values["resume_from_checkpoint"] = expand_home(checkpoint)
    for key in filter(values.get, task_class.refused_keys):
        raise UserError(f"--{key} {task_class.refused_keys[key]}. Leave it out.")
    refuse_folds_with_hold_out(values, overrides)
    defaults = {"task": usual} | task_class.defaults(values)
    chosen = overrides if is_bundled else values
    defaults["min_validation_examples"] = 0 if asks_for_validation(chosen) else task_class.min_validation_examples
    defaults["fit_head"] = bool(values.get("freeze_encoder")) and chosen.keys().isdisjoint(_STEP_KEYS)
    if values.get("max_tokens_per_batch") and "max_tokens_per_batch" not in defaults:
        raise UserError(f"--max_tokens_per_batch is not for {task_class.name}. Use --per_device_train_batch_size.")
    if all(map(values.get, _BATCH_SIZES)):
        raise UserError("--max_tokens_per_batch and --per_device_train_batch_size are both given. Leave one out.")
    for key in field_types(task_class.arguments_class):
        training_keys.pop(key, None)
    return Recipe(
        name=name,
        values=values,
        overrides=overrides,
        task=task_class(arguments=fill(task_class.arguments_class, defaults | values)),
        model=fill(ModelArguments, defaults | values),
        run=fill(RunArguments, defaults | values),
        config={key: values[key] for key in config_keys() if key in values},
        training={key: value for key, value in (defaults | values).items() if key in training_keys},
        token=token,
    )


def asks_for_validation(chosen: Mapping[str, Any]) -> bool:
    """Whether the keys that a user chose ask for a hold-out or for the best checkpoint, however little the data."""
    return any(map(chosen.get, ("validation_fraction", *CHOOSING_KEYS)))


def refuse_folds_with_hold_out(values: Mapping[str, Any], flags: Mapping[str, Any]) -> None:
    """Refuse a `validation_fraction` among the flags, which cross-validation would not use. A recipe may have one."""
    if values.get("cross_validation") and flags.get("validation_fraction"):
        raise UserError("--cross_validation holds nothing out. Leave out --validation_fraction, or pass 0 folds.")


def _without_replaced_keys(
    written: dict[str, Any], overrides: Mapping[str, Any], own_data: bool, is_bundled: bool
) -> dict[str, Any]:
    """Drop the recipe's keys that flags make obsolete. For example, `--train_file` replaces a benchmark's keys."""
    replaced: set[str] = set()
    refuse_second_source(overrides, own_data)
    has_own = own_data or overrides.get("train_file")
    names_other = overrides.get("dataset_name") not in (None, written.get("dataset_name"))
    if has_own or names_other or (is_bundled and _has_only_a_teacher(overrides)):
        replaced.update(_DATA_KEYS)
        if is_bundled and "dataset_name" in written:  # the benchmark is tokenised, and other text need not be
            replaced.add("is_split_into_words")
    elif overrides.get("data_dir"):
        replaced.update(key for key in written if key.endswith("_file"))
    if "model_name_or_path" in overrides:
        replaced.update(VECTOR_KEYS, ("model_revision", "contextual_model"))
    elif "model_type" in overrides:
        replaced.update(("model_name_or_path", "model_revision", "static"))
    if "num_train_epochs" in overrides:
        replaced.add("min_steps")
    if asks_for_validation(overrides):
        replaced.add("min_validation_examples")
    if any(map(overrides.get, CHOOSING_KEYS)) and written.get("eval_strategy") == "no":
        replaced.update(("eval_strategy", "save_steps"))
    replaced.update(other for key, other in permutations(_BATCH_SIZES) if overrides.get(key))
    return {key: value for key, value in written.items() if key not in replaced}


def _without_teacher(written: dict[str, Any], overrides: Mapping[str, Any], task: type[Task]) -> dict[str, Any]:
    """With `--teacher null`, a student's recipe learns from its gold labels alone."""
    keys = field_types(DistillationArguments).keys() - field_types(RunArguments, task.arguments_class).keys()
    if given := keys.intersection(overrides) - {"teacher"}:
        raise UserError(f"--{min(given)} is for a run that learns from a --teacher.")
    return {key: value for key, value in written.items() if key not in keys} if "teacher" in overrides else written


def _has_only_a_teacher(overrides: Mapping[str, Any]) -> bool:
    """Whether the flags bring their own teacher and text, whose labels need not be those of the recipe's benchmark."""
    is_own = overrides.get("teacher") and overrides.get("unlabeled_file")
    return bool(is_own) and not overrides.keys() & {"dataset_name", "data_dir", "task_name"}
