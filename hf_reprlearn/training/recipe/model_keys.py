"""Which keys a recipe can take, given its task and its model."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from huggingface_hub.errors import StrictDataclassError

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.contextual import CONTEXTUAL_KEYS
from hf_reprlearn.modeling.heads import HEAD_KEYS, TRAINING_ONLY
from hf_reprlearn.modeling.registry import ARCHITECTURES, COMPOSITE, PREFIX
from hf_reprlearn.options import field_types
from hf_reprlearn.text.messages import listed
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments
from hf_reprlearn.training.recipe.plan import VECTOR_KEYS, Recipe

logger = logging.getLogger(__name__)


def applicable_keys(recipe: Recipe) -> dict[str, list[str]]:
    """Return the keys that apply to a recipe, beside those of `TrainingArguments`.

    Returns:
        The keys in four groups: "data" for the task's, "model", "run", and "shape" for the fields of the model's
        config. With `model_name_or_path` the encoder's shape is fixed, so "shape" has the head's keys and the rates
        of dropout and the like, for any architecture. No model is loaded.
    """
    task, refused = recipe.task, set(recipe.task.refused_keys)
    if recipe.model.model_name_or_path is None:
        shape = recipe.config_keys(new_model_class(recipe).config_class)
    else:
        configs = [each.config_class for each in ARCHITECTURES.values() if task.model_class(each.models)]
        shape = list(dict.fromkeys(key for config_class in configs for key in adjustable_keys(recipe, config_class)))
    if "word_vectors" in refused:
        refused.update(VECTOR_KEYS)
    if "max_tokens_per_batch" not in task.defaults(recipe.values):
        refused.add("max_tokens_per_batch")
    classes = {"data": task.arguments_class, "model": ModelArguments, "run": RunArguments}
    groups = {group: list(field_types(each)) for group, each in classes.items()} | {"shape": shape}
    return {group: [key for key in keys if key not in refused] for group, keys in groups.items()}


def adjustable_keys(recipe: Recipe, config_class: type) -> list[str]:
    """Name the config fields that a recipe can change in a trained model: the head's, and rates such as dropout."""
    return [key for key in recipe.config_keys(config_class) if key in HEAD_KEYS or key.endswith(TRAINING_ONLY)]


def check_model(recipe: Recipe) -> None:
    """Refuse a wrong architecture or shape before any data is read."""
    arguments = recipe.model
    for key in VECTOR_KEYS:
        if arguments.word_vectors is None and recipe.overrides.get(key):
            raise UserError(f"--{key} needs vectors. Name them with --word_vectors.")
    _check_contextual(recipe)
    is_new = arguments.model_name_or_path is None
    if not is_new and arguments.word_vectors is not None:
        raise UserError("--word_vectors starts a new encoder, but --model_name_or_path has vectors. Leave one out.")
    if not is_new:
        _check_saved_type(recipe)
    config_class = new_model_class(recipe).config_class if is_new else ARCHITECTURES[COMPOSITE].config_class
    keys = recipe.config_keys(config_class)
    config = checked_config(config_class, {key: value for key, value in recipe.config.items() if key in keys})
    config.check_flags([key for key, value in recipe.overrides.items() if value])
    if is_new:
        _refuse_flags(recipe, [key for key in recipe.config if key not in keys])
        if arguments.word_vectors is not None and "embedding_size" not in config_class.recipe_keys():
            kind = " of a width of its own" if hasattr(config_class, "embedding_size") else ""
            raise UserError(f"{arguments.model_type} has no embedding{kind}, so leave --word_vectors out, or null.")


def _check_saved_type(recipe: Recipe) -> None:
    """Refuse a `--model_type` that differs from the saved model's type. If a recipe file sets it, only warn.

    A recipe's type needs no warning if a flag replaces its model, or if it is the default, which saved recipes list.
    """
    wanted, is_flag = recipe.model.model_type, "model_type" in recipe.overrides
    default = recipe.task.defaults(recipe.values).get("model_type", ModelArguments.model_type)
    if not is_flag and (wanted == default or "model_name_or_path" in recipe.overrides):
        return
    config = recipe.saved_config
    if getattr(config, "is_word_vectors", False) and config.task == recipe.task.name:
        return  # the type says how these vectors go on training, and `SavedModel` checks it
    types = [each.model_type.removeprefix(PREFIX) for each in (config.get_text_config(), config)]
    if wanted.removeprefix(PREFIX) in types:
        return
    source = f"{recipe.model.model_name_or_path} is a {types[0]} model"
    if is_flag:
        raise UserError(f"--model_type {wanted} is for a new model, and {source}. Leave one of the two out.")
    logger.warning("%s, so the recipe's model_type %s is not used.", source, wanted)


def _check_contextual(recipe: Recipe) -> None:
    arguments = recipe.model
    if arguments.contextual_model is None:
        for key in CONTEXTUAL_KEYS & recipe.overrides.keys() if arguments.model_name_or_path is None else ():
            raise UserError(f"--{key} needs a frozen model. Name one with --contextual_model.")
    elif arguments.model_name_or_path is not None or arguments.tokenizer_name is not None:
        raise UserError(
            "--contextual_model feeds a new model over whole words. Drop --model_name_or_path and --tokenizer_name."
        )
    elif not hasattr(new_model_class(recipe).config_class, "contextual_source"):
        types = (name for name, each in ARCHITECTURES.items() if hasattr(each.config_class, "contextual_source"))
        others = listed([name.removeprefix(PREFIX) for name in types])
        raise UserError(f"{arguments.model_type} takes no --contextual_model. These model types do: {others}.")


def usable_settings(
    recipe: Recipe, adjustable: Collection[str], saved: Mapping[str, Any] | None = None, own_head: str | None = None
) -> dict[str, Any]:
    """Return the recipe's config fields that are `adjustable`. Any other is an error as a flag, and else a warning.

    Args:
        saved: The fields of a saved model. A key that repeats one of them is dropped silently.
        own_head: The `--head` under which a stock model would take the keys of a head, for the error's advice.
    """
    source, saved = recipe.model.model_name_or_path or recipe.model.model_type, saved or {}
    unused = [key for key, value in recipe.config.items() if key not in adjustable and saved.get(key) != value]
    _refuse_flags(recipe, unused, own_head)
    if unused:
        logger.warning(
            "With %s and this task's head, these keys of the recipe do not apply and are not used: %s.",
            source,
            ", ".join(unused),
        )
    return {key: value for key, value in recipe.config.items() if key in adjustable}


def _refuse_flags(recipe: Recipe, unused: Collection[str], own_head: str | None = None) -> None:
    for key in (key for key in unused if key in recipe.overrides):
        if source := recipe.model.model_name_or_path:
            advice = f" Or, for a head of ours, add --head {own_head}." if own_head and key in HEAD_KEYS else ""
            raise UserError(f"--{key} cannot be set for {source}, whose shape is fixed. Leave it out.{advice}")
        keys = ", ".join(recipe.config_keys(new_model_class(recipe).config_class))
        raise UserError(f"--{key} is not a key of {recipe.model.model_type}, which has: {keys}.")


def new_model_class(recipe: Recipe) -> Any:
    """Return the class of the recipe's `model_type` for its task."""
    classes = {name: recipe.task.model_class(architecture.models) for name, architecture in ARCHITECTURES.items()}
    names = [name.removeprefix(PREFIX) for name in classes if classes[name] and name != COMPOSITE]
    name = recipe.model.model_type.removeprefix(PREFIX)
    if name not in names:
        raise UserError(
            f"--model_type {name} is not one of {', '.join(names)}.{suggestion(name, names)} "
            "For an encoder from the Hub, use --model_name_or_path."
        )
    return classes[PREFIX + name]


def checked_config(config_class: type[ReprlearnConfig], settings: dict[str, Any]) -> ReprlearnConfig:
    """Build a config, and turn a failed validation into a `UserError`."""
    try:
        return config_class.with_settings(**settings)
    except StrictDataclassError as error:
        raise UserError(str(error.__cause__ or error)) from error
