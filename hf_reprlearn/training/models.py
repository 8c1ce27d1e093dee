"""Building the model and the tokenizer that a recipe asks for."""

import json
import logging
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from transformers import AutoModel, PreTrainedConfig

from hf_reprlearn.data.labelled.labels import listed
from hf_reprlearn.data.sources import Splits
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.autoencoding import AUTOENCODING
from hf_reprlearn.modeling.base import (
    CODE_KEYS,
    HEAD_KEYS,
    IN_BATCH_KEYS,
    VARIATIONAL_KEYS,
    ReprlearnConfig,
    ReprlearnPreTrainedModel,
)
from hf_reprlearn.modeling.contextual import CONTEXTUAL_KEYS, ContextualConfig
from hf_reprlearn.modeling.language_modeling import BIDIRECTIONAL, CAUSAL, PRETRAINING
from hf_reprlearn.modeling.registry import ARCHITECTURES, PREFIX
from hf_reprlearn.modeling.word_vectors import VectorsConfig
from hf_reprlearn.models.bow import BowConfig
from hf_reprlearn.models.composite import CompositeConfig
from hf_reprlearn.models.feature_crf import FeatureCrfConfig
from hf_reprlearn.models.mlp import MlpConfig
from hf_reprlearn.tasks.loading import load_config, load_tokenizer, loading, quiet_loading
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.training.catalogue import bundled_recipes
from hf_reprlearn.training.contextual import frozen_encoders, load_frozen
from hf_reprlearn.training.label_scale import label_scale, start_at
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe import VECTOR_KEYS, Recipe
from hf_reprlearn.training.results import portable
from hf_reprlearn.training.stock_heads import attention_dropout_field, load_with_stock_head, stock_objective
from hf_reprlearn.training.vocabulary import new_vocabulary, warn_of_new_words

logger = logging.getLogger(__name__)

_TRAINING_ONLY = ("dropout", "l2_penalty", "num_sampled", "binarize", *IN_BATCH_KEYS, *VARIATIONAL_KEYS)
_VOCABULARY_KEYS = ("max_vocab_size", "min_count", "lowercase", "normalize_digits")
_WINDOW_KEYS = ("attention_type", "attention_window", "num_global_tokens")
_SLOWEST_HEAD_RATE = 2e-4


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
        config_class = _model_class(recipe).config_class
        _config(
            config_class, {key: recipe.config[key] for key in recipe.config.keys() & recipe.config_keys(config_class)}
        )
        _refuse_flags(recipe, [key for key in recipe.config if key not in recipe.config_keys(config_class)])
        if arguments.word_vectors is not None and "embedding_size" not in config_class.recipe_keys():
            kind = " of a width of its own" if hasattr(config_class, "embedding_size") else ""
            raise UserError(f"{arguments.model_type} has no embedding{kind}, so leave --word_vectors out, or null.")
    elif arguments.word_vectors is not None:
        raise UserError("--word_vectors starts a new encoder, but --model_name_or_path has vectors. Leave one out.")
    else:
        _config(
            CompositeConfig,
            {key: recipe.config[key] for key in recipe.config.keys() & recipe.config_keys(CompositeConfig)},
        )


def _check_contextual(recipe: Recipe) -> None:
    arguments = recipe.model
    if arguments.contextual_model is None:
        for key in CONTEXTUAL_KEYS & recipe.overrides.keys() if arguments.model_name_or_path is None else ():
            raise UserError(f"--{key} needs a frozen model. Name one with --contextual_model.")
    elif arguments.model_name_or_path is not None or arguments.tokenizer_name is not None:
        raise UserError(
            "--contextual_model feeds a new model over whole words. Drop --model_name_or_path and --tokenizer_name."
        )
    elif not issubclass(_model_class(recipe).config_class, ContextualConfig):
        raise UserError(f"{arguments.model_type} takes no --contextual_model. The model types recurrent and bidaf do.")


def build_model(recipe: Recipe, splits: Splits) -> tuple[ReprlearnPreTrainedModel, WordTokenizer]:
    """Return an untrained head on a new or a pretrained encoder, or the given model if its head fits the labels.

    The coverage of pretrained word vectors is added to the description of the splits.
    """
    source, labels, kept_head = recipe.model.model_name_or_path, recipe.task.labels(splits), False
    tokenizer: Any  # a model of numbers has none
    if source is None:
        model, tokenizer = _from_scratch(recipe, splits)
    elif not recipe.task.reads_text:
        (model, kept_head), tokenizer = _from_numeric(recipe, splits), None
    else:
        hub_options = recipe.hub_options | {"revision": recipe.model.model_revision}
        config = load_config(source, **hub_options)
        _check_start(recipe, config)
        name = recipe.model.tokenizer_name
        tokenizer = load_tokenizer(
            name or source, config, recipe.task.needs_words, **(recipe.hub_options if name else hub_options)
        )
        yielding = recipe.values.keys() - recipe.overrides.keys() if recipe.name in bundled_recipes() else ()
        of_data = recipe.task.settings_after(config, splits, yielding)
        if recipe.task.name == BIDIRECTIONAL != config.task:  # it reads characters, and its softmax is new
            width, (tokenizer, _) = tokenizer.init_kwargs["word_width"], new_vocabulary(recipe, splits, config)
            tokenizer.init_kwargs["word_width"] = width
            of_data |= config.tokenizer_settings(tokenizer)
        elif idle := [key for key in _VOCABULARY_KEYS if key in recipe.overrides]:
            logger.warning("%s has a vocabulary of its own, so --%s is not used.", source, idle[0])
        with loading(source):
            if isinstance(config, ReprlearnConfig):
                of_data |= config.pair_settings(tokenizer)
                model, kept_head = _from_ours(recipe, config, labels, of_data, hub_options)
                warn_of_new_words(recipe, tokenizer, splits, config)
            elif recipe.task.has_stock_head and recipe.config.get("head") is None:
                of_data |= _stock_settings(recipe, config, ["head"])[1]
                model, kept_head = load_with_stock_head(
                    source, recipe.task.auto_class, config, tokenizer, labels, of_data, hub_options
                )
            else:
                model_class = ARCHITECTURES[CompositeConfig.model_type].models[recipe.task.auto_class]
                settings, of_encoder = _stock_settings(recipe, config, recipe.config_keys(CompositeConfig))
                settings |= of_data | CompositeConfig.pair_settings(tokenizer)
                if stock_objective(config) == CAUSAL:
                    settings["tags_last_token"] = True
                model = model_class.from_encoder_pretrained(source, labels, hub_options | of_encoder, **settings)
    if (window := recipe.model.max_seq_length) is not None:
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if positions and window > max(tokenizer.model_max_length, positions - 2):  # RoBERTa counts positions from 2
            owner = source or "the new model. Raise --num_learned_positions"
            raise UserError(f"--max_seq_length {window} is more than the {positions} positions of {owner}.")
        tokenizer.model_max_length = window
    if recipe.run.freeze_encoder:
        if source is None:
            logger.warning("The frozen encoder is random. Name a pretrained one with --model_name_or_path.")
        model.base_model.requires_grad_(False)
        rate = recipe.run.head_learning_rate or recipe.training.get("learning_rate", 0)
        if 0 < rate < _SLOWEST_HEAD_RATE:
            logger.warning("A head alone learns slowly at a rate of %g. Try --head_learning_rate 1e-3.", rate)
    if not kept_head and (scale := label_scale(model, splits.train)):
        start_at(model, scale)
    recipe.task.prepare(model, tokenizer)
    return model, tokenizer


def _from_scratch(recipe: Recipe, splits: Splits) -> tuple[ReprlearnPreTrainedModel, Any]:
    model_class = _model_class(recipe)
    config_class = model_class.config_class
    settings = {key: value for key, value in recipe.task.config_defaults().items() if hasattr(config_class, key)}
    settings |= _settings(recipe, recipe.config_keys(config_class), {}) | recipe.task.config_settings(splits)
    if not recipe.task.reads_text:
        return recipe.task.new_model(model_class, None, splits, settings), None
    frozen = load_frozen(name, recipe.token) if (name := recipe.model.contextual_model) else None
    tokenizer, pretrained = on_first(lambda: new_vocabulary(recipe, splits, _config(config_class, settings)))
    if pretrained is not None:
        settings["embedding_size"] = pretrained.report["size"]
    if frozen is not None:
        settings["contextual_source"] = frozen.source._asdict()
    model = recipe.task.new_model(model_class, tokenizer, splits, settings)
    if pretrained is not None:
        pretrained.fill(model.get_input_embeddings())
        splits.description["word_vectors"] = pretrained.report
    if frozen is not None:
        tokenizer.add_pieces(frozen.tokenizer)
        next(frozen_encoders(model)).model.load_state_dict(frozen.model.state_dict())
        splits.description["contextual_model"] = {"source": portable(name)}
    return model, tokenizer


def _from_numeric(recipe: Recipe, splits: Splits) -> tuple[ReprlearnPreTrainedModel, bool]:
    """The model keeps its scaling, so the data must have its features."""
    source, options = (
        str(recipe.model.model_name_or_path),
        recipe.hub_options | {"revision": recipe.model.model_revision},
    )
    _check_start(recipe, config := load_config(source, **options))
    of_data = recipe.task.config_settings(splits)
    names, own = of_data["feature_names"], config.feature_names
    if of_data["num_features"] != config.num_features or (names and own and names != own):
        order = f" In its order they are {listed(own)}." if own else ""
        raise UserError(
            f"{source} reads {config.num_features} features, and the data has {of_data['num_features']}, or others, or "
            f"another order. Choose them with --feature_column_names.{order}"
        )
    with loading(source):
        of_labels = {"label_column_name": of_data["label_column_name"]}
        return _from_ours(recipe, config, recipe.task.labels(splits), of_labels, options)


def _from_ours(
    recipe: Recipe, config: ReprlearnConfig, labels: Sequence[str], of_data: dict[str, Any], hub_options: dict[str, Any]
) -> tuple[ReprlearnPreTrainedModel, bool]:
    """Return the model, and whether it has kept its head."""
    source = recipe.model.model_name_or_path
    adjustable = [key for key in recipe.config_keys(type(config)) if key in HEAD_KEYS or key.endswith(_TRAINING_ONLY)]
    if hasattr(config, "attention_type") and "performer" not in (
        config.attention_type,
        recipe.config.get("attention_type"),
    ):
        adjustable += _WINDOW_KEYS  # which shape no weights
    settings, saved = (
        _settings(recipe, adjustable, config.to_dict()) | of_data,
        json.loads(config.to_json_string(False)),
    )
    goes_on = recipe.task.autoencodes and config.task == recipe.task.name
    if goes_on and recipe.name in bundled_recipes() and settings.get("latent_type") in (None, saved["latent_type"]):
        settings = {key: value for key, value in settings.items() if key not in CODE_KEYS - recipe.overrides.keys()}
    shaping = [
        key for key in settings if key in {*HEAD_KEYS, "is_pair", "problem_type"} and not key.endswith(_TRAINING_ONLY)
    ]
    same_head = config.task == recipe.task.name and all(settings[key] == saved[key] for key in shaping)
    same_head = same_head and recipe.task.head_shape(saved | settings) == recipe.task.head_shape(saved)
    had_head = goes_on or config.task not in (None, *PRETRAINING, *AUTOENCODING)
    _config(type(config), settings)
    config.update(settings)
    load = partial(recipe.task.auto_class.from_pretrained, source, use_safetensors=True, **hub_options)
    if same_head and set(labels) <= set(config.labels):
        return load(config=config), True
    if isinstance(config, BowConfig | FeatureCrfConfig):
        raise UserError(f"{source} is all head, and its labels are not this run's. Leave --model_name_or_path out.")
    config.update({"id2label": dict(enumerate(labels)), "label2id": {name: i for i, name in enumerate(labels)}})
    with quiet_loading():
        encoder = AutoModel.from_pretrained(source, config=config, use_safetensors=True, **hub_options)
    model = ARCHITECTURES[config.model_type].models[recipe.task.auto_class](encoder.config, encoder)
    if kept := recipe.task.take_heads(model, saved, load):
        logger.info("Of the heads of %s, %s go on. Any other starts anew.", source, ", ".join(kept))
    elif had_head:
        logger.warning("The head of %s does not fit this run's head and labels, so a new one is trained.", source)
    return model, False


def _settings(recipe: Recipe, adjustable: Collection[str], saved: dict[str, Any]) -> dict[str, Any]:
    """Return the config keys that can apply. Another one is an error as a flag, and gives way if the recipe has it."""
    source = recipe.model.model_name_or_path or recipe.model.model_type
    idle = [key for key, value in recipe.config.items() if key not in adjustable and saved.get(key) != value]
    _refuse_flags(recipe, idle)
    if idle:
        logger.warning("%s has a shape of its own, so the recipe's %s are not used.", source, ", ".join(idle))
    return {key: value for key, value in recipe.config.items() if key in adjustable}


def _stock_settings(
    recipe: Recipe, config: PreTrainedConfig, head_keys: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings of the head, and those of the stock model under its own names."""
    field = attention_dropout_field(config)
    settings = _settings(recipe, [*head_keys, "attention_dropout"] if field else head_keys, {})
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
            keys = ", ".join(recipe.config_keys(_model_class(recipe).config_class))
            raise UserError(f"--{key} is not a key of {recipe.model.model_type}, which has: {keys}.")


def _head_hint(recipe: Recipe, key: str) -> str:
    head = "span" if recipe.task.name == "question-answering" else "pooled"
    has_choice = recipe.task.has_stock_head and not recipe.task.generates
    return f" Or, for a head of ours, add --head {head}." if has_choice and key in HEAD_KEYS else ""


def _check_start(recipe: Recipe, config: PreTrainedConfig) -> None:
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
    model_class = recipe.task.model_class(ARCHITECTURES[kind if own else CompositeConfig.model_type].models)
    if model_class is None:
        way_out = " To start an encoder from it, use --word_vectors." if isinstance(config, VectorsConfig) else ""
        raise UserError(f"{source} is a {kind} model, which cannot be trained for {recipe.task.name}.{way_out}")
    if isinstance(config, VectorsConfig) and model_class is not _model_class(recipe):
        raise UserError(f"{source} is a {kind} model. Use the recipe vectors/{kind.removeprefix(PREFIX)}.")


def _model_class(recipe: Recipe) -> Any:
    classes = {name: recipe.task.model_class(architecture.models) for name, architecture in ARCHITECTURES.items()}
    others = {CompositeConfig.model_type, *[MlpConfig.model_type] * recipe.task.reads_text}
    names = [name.removeprefix(PREFIX) for name in classes if classes[name] and name not in others]
    name = recipe.model.model_type.removeprefix(PREFIX)
    if name not in names:
        raise UserError(
            f"--model_type {name} is not one of {', '.join(names)}.{suggestion(name, names)} "
            "For an encoder from the Hub, use --model_name_or_path."
        )
    return classes[PREFIX + name]


def _config(config_class: type[ReprlearnConfig], settings: dict[str, Any]) -> ReprlearnConfig:
    try:
        return config_class(**settings)
    except StrictDataclassError as error:
        raise UserError(str(error.__cause__ or error)) from error
