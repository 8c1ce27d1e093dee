"""Which of a recipe's keys a model can take, and which models a task can start from."""

import logging
from collections.abc import Collection, Sequence
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from transformers import PreTrainedConfig

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.base import HEAD_KEYS, ReprlearnConfig
from hf_reprlearn.modeling.contextual import CONTEXTUAL_KEYS, ContextualConfig
from hf_reprlearn.modeling.registry import ARCHITECTURES, PREFIX
from hf_reprlearn.modeling.word_vectors import VectorsConfig
from hf_reprlearn.models.cbow import CbowModel
from hf_reprlearn.models.composite import CompositeConfig
from hf_reprlearn.models.mlp import MlpConfig
from hf_reprlearn.models.skipgram import SkipGramModel
from hf_reprlearn.models.static import StaticVectorsConfig
from hf_reprlearn.training.recipe.plan import VECTOR_KEYS, Recipe
from hf_reprlearn.training.start.stock_heads import attention_dropout_field, stock_objective

logger = logging.getLogger(__name__)


def check_model(recipe: Recipe) -> None:
    """Refuse a wrong architecture or shape before any data is read."""
    arguments = recipe.model
    for key in VECTOR_KEYS:
        if arguments.word_vectors is None and key in recipe.overrides and recipe.overrides[key]:
            raise UserError(f"--{key} needs vectors. Name them with --word_vectors.")
    _check_contextual(recipe)
    if recipe.config.get("head") == "esim" and recipe.overrides.get("pooling"):
        raise UserError("The head esim always takes the mean and the maximum, so leave --pooling out.")
    if arguments.model_name_or_path is None:
        config_class = class_of(recipe).config_class
        _check_values(recipe, config_class)
        _refuse_flags(recipe, [key for key in recipe.config if key not in recipe.config_keys(config_class)])
        if arguments.word_vectors is not None and "embedding_size" not in config_class.recipe_keys():
            kind = " of a width of its own" if hasattr(config_class, "embedding_size") else ""
            raise UserError(f"{arguments.model_type} has no embedding{kind}, so leave --word_vectors out, or null.")
    elif arguments.word_vectors is not None:
        raise UserError("--word_vectors starts a new encoder, but --model_name_or_path has vectors. Leave one out.")
    else:
        _check_values(recipe, CompositeConfig)


def _check_values(recipe: Recipe, config_class: type[ReprlearnConfig]) -> None:
    keys = recipe.config_keys(config_class)
    checked_config(config_class, {key: value for key, value in recipe.config.items() if key in keys})


def _check_contextual(recipe: Recipe) -> None:
    arguments = recipe.model
    if arguments.contextual_model is None:
        for key in CONTEXTUAL_KEYS & recipe.overrides.keys() if arguments.model_name_or_path is None else ():
            raise UserError(f"--{key} needs a frozen model. Name one with --contextual_model.")
    elif arguments.model_name_or_path is not None or arguments.tokenizer_name is not None:
        raise UserError(
            "--contextual_model feeds a new model over whole words. Drop --model_name_or_path and --tokenizer_name."
        )
    elif not issubclass(class_of(recipe).config_class, ContextualConfig):
        raise UserError(f"{arguments.model_type} takes no --contextual_model. The model types recurrent and bidaf do.")


def usable_settings(recipe: Recipe, adjustable: Collection[str], saved: dict[str, Any]) -> dict[str, Any]:
    """Return the config keys that can apply. Another one is an error as a flag, and gives way if the recipe has it."""
    source = recipe.model.model_name_or_path or recipe.model.model_type
    idle = [key for key, value in recipe.config.items() if key not in adjustable and saved.get(key) != value]
    _refuse_flags(recipe, idle)
    if idle:
        logger.warning(
            "%s has a shape of its own, so these keys of the recipe are not used: %s.", source, ", ".join(idle)
        )
    return {key: value for key, value in recipe.config.items() if key in adjustable}


def stock_settings(
    recipe: Recipe, config: PreTrainedConfig, head_keys: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings of the head, and those of the stock model under its own names."""
    field = attention_dropout_field(config)
    settings = usable_settings(recipe, [*head_keys, "attention_dropout"] if field else head_keys, {})
    if field is None or (rate := settings.pop("attention_dropout", None)) is None:
        return settings, {}
    if not 0 <= rate < 1:
        raise UserError(f"--attention_dropout {rate} must be at least 0 and below 1.")
    return settings, {field: float(rate)}


def _refuse_flags(recipe: Recipe, idle: Sequence[str]) -> None:
    for key in idle:
        if key in recipe.overrides and (source := recipe.model.model_name_or_path):
            raise UserError(
                f"--{key} cannot be set for {source}, whose shape is fixed. Leave it out.{_head_hint(recipe, key)}"
            )
        if key in recipe.overrides:
            keys = ", ".join(recipe.config_keys(class_of(recipe).config_class))
            raise UserError(f"--{key} is not a key of {recipe.model.model_type}, which has: {keys}.")


def _head_hint(recipe: Recipe, key: str) -> str:
    head = "span" if recipe.task.name == "question-answering" else "pooled"
    has_choice = recipe.task.has_stock_head and not recipe.task.generates
    return f" Or, for a head of ours, add --head {head}." if has_choice and key in HEAD_KEYS else ""


def check_start(recipe: Recipe, config: PreTrainedConfig) -> None:
    """Refuse a saved model that this task cannot train."""
    source, kind = recipe.model.model_name_or_path, config.model_type
    own = isinstance(config, ReprlearnConfig)
    if isinstance(config, MlpConfig) == recipe.task.reads_text:
        reads = "numbers, and {} text" if recipe.task.reads_text else "text, and {} numbers"
        raise UserError(f"{source} reads {reads.format(recipe.task.name)}. Name another model, or another recipe.")
    if recipe.task.generates and not own and config.is_encoder_decoder:
        return
    if not own and not config.is_encoder_decoder and stock_objective(config) == recipe.task.name:
        return
    if vectors_class(recipe, config) is not None:
        return
    model_class = recipe.task.model_class(ARCHITECTURES[kind if own else CompositeConfig.model_type].models)
    if model_class is None:
        way_out = " To start an encoder from it, use --word_vectors." if isinstance(config, VectorsConfig) else ""
        raise UserError(f"{source} is a {kind} model, which cannot be trained for {recipe.task.name}.{way_out}")
    if isinstance(config, VectorsConfig) and model_class is not class_of(recipe):
        raise UserError(f"{source} is a {kind} model. Use the recipe vectors/{kind.removeprefix(PREFIX)}.")


def vectors_class(recipe: Recipe, config: PreTrainedConfig) -> Any:
    """Return the class in which converted vectors go on training, if they can."""
    if isinstance(config, StaticVectorsConfig) and recipe.task.name == config.task:
        if config.num_ngram_rows or not recipe.run.grow or class_of(recipe) not in (CbowModel, SkipGramModel):
            raise UserError(
                f"{recipe.model.model_name_or_path} has converted vectors. Those without n-grams go on training under "
                "vectors/skipgram or vectors/cbow, with --grow true."
            )
        return class_of(recipe)
    return None


def class_of(recipe: Recipe) -> Any:
    classes = {name: recipe.task.model_class(architecture.models) for name, architecture in ARCHITECTURES.items()}
    others = {CompositeConfig.model_type} | ({MlpConfig.model_type} if recipe.task.reads_text else set())
    names = [name.removeprefix(PREFIX) for name in classes if classes[name] and name not in others]
    name = recipe.model.model_type.removeprefix(PREFIX)
    if name not in names:
        raise UserError(
            f"--model_type {name} is not one of {', '.join(names)}.{suggestion(name, names)} "
            "For an encoder from the Hub, use --model_name_or_path."
        )
    return classes[PREFIX + name]


def checked_config(config_class: type[ReprlearnConfig], settings: dict[str, Any]) -> ReprlearnConfig:
    try:
        return config_class(**settings)
    except StrictDataclassError as error:
        raise UserError(str(error.__cause__ or error)) from error
