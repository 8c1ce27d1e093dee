"""Building the model and the tokenizer that a recipe asks for."""

import logging
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from transformers import AutoModel

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.base import ReprlearnConfig, ReprlearnPreTrainedModel
from hf_reprlearn.modeling.registry import ARCHITECTURES, Architecture
from hf_reprlearn.models.composite import CompositeConfig
from hf_reprlearn.tasks.loading import load_config, load_tokenizer, loading
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe import Recipe

logger = logging.getLogger(__name__)

_PREFIX = "reprlearn-"


def check_model(recipe: Recipe) -> None:
    """Refuse a wrong architecture or shape before any data is read."""
    if recipe.model.model_name_or_path is None:
        _config(_architecture(recipe).config_class, recipe.config)
    else:
        _config(
            CompositeConfig, {key: recipe.config[key] for key in recipe.config.keys() & CompositeConfig.recipe_keys()}
        )


def build_model(
    recipe: Recipe, texts: Iterable[str | Sequence[str]], labels: Sequence[str]
) -> tuple[ReprlearnPreTrainedModel, WordTokenizer]:
    """Return an untrained head on a new or a pretrained encoder, or the given model if its head fits the labels."""
    source = recipe.model.model_name_or_path
    if source is None:
        model, tokenizer = _from_scratch(recipe, texts, labels)
    else:
        hub_options = _hub_options(recipe) | {"revision": recipe.model.model_revision}
        config = load_config(source, **hub_options)
        name = recipe.model.tokenizer_name
        tokenizer = load_tokenizer(name or source, config, **(_hub_options(recipe) if name else hub_options))
        with loading(source):
            if isinstance(config, ReprlearnConfig):
                model = _from_ours(recipe, config, labels, hub_options)
            else:
                model_class = ARCHITECTURES[CompositeConfig.model_type].models[recipe.task.auto_class]
                settings = _settings(recipe, CompositeConfig.recipe_keys(), {})
                model = model_class.from_encoder_pretrained(source, labels, hub_options, **settings)
        if len(tokenizer) > (size := model.get_input_embeddings().num_embeddings):
            raise UserError(f"The tokenizer has {len(tokenizer)} tokens, but {source} has vectors for only {size}.")
    if (window := recipe.model.max_seq_length) is not None:
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", window)
        if window > max(tokenizer.model_max_length, positions - 2):  # RoBERTa counts positions from 2
            raise UserError(f"--max_seq_length {window} is more than the {positions} positions of {source}.")
        tokenizer.model_max_length = window
    if recipe.run.freeze_encoder:
        if source is None:
            logger.warning("The frozen encoder is random. Name a pretrained one with --model_name_or_path.")
        model.freeze_encoder()
    return model, tokenizer


def _from_scratch(
    recipe: Recipe, texts: Iterable[str | Sequence[str]], labels: Sequence[str]
) -> tuple[ReprlearnPreTrainedModel, WordTokenizer]:
    config_class, models = _architecture(recipe)
    arguments, characters = recipe.model, _config(config_class, recipe.config).uses_characters
    if arguments.tokenizer_name is not None:
        tokenizer = load_tokenizer(arguments.tokenizer_name, characters=characters, **_hub_options(recipe))
    else:
        learn = partial(
            WordTokenizer.train,
            texts,
            characters=characters,
            lowercase=arguments.lowercase,
            normalize_digits=arguments.normalize_digits,
            min_count=arguments.min_count,
            max_vocab_size=arguments.max_vocab_size,
        )
        tokenizer = on_first(learn)
    config = config_class.for_tokenizer(tokenizer, labels, **_settings(recipe, config_class.recipe_keys(), {}))
    return models[recipe.task.auto_class](config), tokenizer


def _from_ours(
    recipe: Recipe, config: ReprlearnConfig, labels: Sequence[str], hub_options: dict[str, Any]
) -> ReprlearnPreTrainedModel:
    source = recipe.model.model_name_or_path
    adjustable = [key for key in config.recipe_keys() if key == "head" or key.endswith("dropout")]
    settings = _settings(recipe, adjustable, config.to_dict())
    same_head = config.task == recipe.task.name and settings.get("head", config.head) == config.head
    _config(type(config), settings)
    config.update(settings)
    if same_head and set(labels) <= set(config.labels):
        return recipe.task.auto_class.from_pretrained(source, config=config, use_safetensors=True, **hub_options)
    if config.task is not None:
        logger.warning("The head of %s does not fit this run's head and labels, so a new one is trained.", source)
    config.update({"id2label": dict(enumerate(labels)), "label2id": {name: i for i, name in enumerate(labels)}})
    encoder = AutoModel.from_pretrained(source, config=config, use_safetensors=True, **hub_options)
    return ARCHITECTURES[config.model_type].models[recipe.task.auto_class](encoder.config, encoder)


def _settings(recipe: Recipe, adjustable: Collection[str], saved: dict[str, Any]) -> dict[str, Any]:
    """Return the config keys that can apply. Another one is an error as a flag, and gives way if the recipe has it."""
    source = recipe.model.model_name_or_path or recipe.model.model_type
    idle = [key for key, value in recipe.config.items() if key not in adjustable and saved.get(key) != value]
    for key in idle:
        if key in recipe.overrides:
            raise UserError(f"--{key} cannot be set for {source}, whose shape is fixed. Leave it out.")
    if idle:
        logger.warning("%s has a shape of its own, so the recipe's %s are not used.", source, ", ".join(idle))
    return {key: value for key, value in recipe.config.items() if key in adjustable} | recipe.task.config_settings()


def _architecture(recipe: Recipe) -> Architecture:
    names = [name.removeprefix(_PREFIX) for name in ARCHITECTURES if name != CompositeConfig.model_type]
    name = recipe.model.model_type.removeprefix(_PREFIX)
    if name not in names:
        raise UserError(
            f"--model_type {name} is not one of {', '.join(names)}.{suggestion(name, names)} "
            "For an encoder from the Hub, use --model_name_or_path."
        )
    return ARCHITECTURES[_PREFIX + name]


def _config(config_class: type[ReprlearnConfig], settings: dict[str, Any]) -> ReprlearnConfig:
    try:
        return config_class(**settings)
    except StrictDataclassError as error:
        raise UserError(str(error.__cause__ or error)) from error


def _hub_options(recipe: Recipe) -> dict[str, Any]:
    return {"token": recipe.token, "trust_remote_code": recipe.model.trust_remote_code}
