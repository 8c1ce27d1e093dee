"""Building the model and the tokenizer that a recipe asks for."""

import copy
import json
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoModel, PreTrainedConfig

from hf_reprlearn.data.labels.column import listed
from hf_reprlearn.data.labels.renaming import RENAME_ADVICE
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.autoencoding import AUTOENCODING
from hf_reprlearn.modeling.base import (
    CODE_KEYS,
    HEAD_KEYS,
    IN_BATCH_KEYS,
    VARIATIONAL_KEYS,
    ReprlearnConfig,
    ReprlearnPreTrainedModel,
    label_names,
)
from hf_reprlearn.modeling.growing import grown_labels, inherit_labels, label_settings, report_labels
from hf_reprlearn.modeling.keywords import config_fields
from hf_reprlearn.modeling.language_modeling import BIDIRECTIONAL, CAUSAL, PRETRAINING
from hf_reprlearn.modeling.registry import ARCHITECTURES
from hf_reprlearn.modeling.word_vectors import VectorsConfig
from hf_reprlearn.models.bow import BowConfig
from hf_reprlearn.models.composite import CompositeConfig
from hf_reprlearn.models.feature_crf import FeatureCrfConfig
from hf_reprlearn.tasks.loading import load_config, load_tokenizer, loading, quiet_loading
from hf_reprlearn.text.heads import TAGGING
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.training.output.checkpoints import checkpoints, is_whole
from hf_reprlearn.training.output.results import portable
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe.catalogue import bundled_recipes
from hf_reprlearn.training.recipe.model_keys import (
    check_start,
    checked_config,
    class_of,
    stock_settings,
    usable_settings,
    vectors_class,
)
from hf_reprlearn.training.recipe.plan import Recipe
from hf_reprlearn.training.start.contextual import frozen_encoders, load_frozen
from hf_reprlearn.training.start.label_scale import label_scale, start_at
from hf_reprlearn.training.start.new_words import may_gain_words, with_new_words
from hf_reprlearn.training.start.stock_heads import has_head, load_with_stock_head, stock_objective
from hf_reprlearn.training.start.vocabulary import new_vocabulary, warn_of_new_words

logger = logging.getLogger(__name__)

_TRAINING_ONLY = (
    "dropout",
    "l2_penalty",
    "num_sampled",
    "binarize",
    "max_full_weights",
    *IN_BATCH_KEYS,
    *VARIATIONAL_KEYS,
)
_WINDOW_KEYS = ("attention_type", "attention_window", "num_global_tokens")
_CONTEXT_KEYS = {"window", "subsample", "num_negatives", "noise_power", "x_max", "alpha", "random_pairs"}
_SPELLING_KEYS = ("lowercase", "normalize_digits")
_SLOWEST_HEAD_RATE = 2e-4


def build_model(recipe: Recipe, splits: Splits) -> tuple[ReprlearnPreTrainedModel, WordTokenizer, float]:
    """Return an untrained head on a new or a pretrained encoder, or the given model if its head fits the labels.

    With it come its tokenizer, and the spread of the labels, which is 1 unless they are numbers. The coverage of
    pretrained word vectors is added to the description of the splits.
    """
    source, kept_head = recipe.model.model_name_or_path, False
    tokenizer: Any  # a model of numbers has none
    if source is None:
        model, tokenizer = _from_scratch(recipe, splits)
    elif not recipe.task.reads_text:
        (model, kept_head), tokenizer = _from_numeric(recipe, splits), None
    else:
        model, tokenizer, kept_head = _from_pretrained(recipe, source, splits)
    if (window := recipe.model.max_seq_length) is not None:
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if positions and window > max(tokenizer.model_max_length, positions - 2):  # RoBERTa counts positions from 2
            owner = source or "the new model. Raise --num_learned_positions"
            raise UserError(f"--max_seq_length {window} is more than the {positions} positions of {owner}.")
        tokenizer.model_max_length = window
    model = _as_checkpointed(recipe, recipe.task.sized_for(model, tokenizer, splits))
    if recipe.run.freeze_encoder:
        if source is None:
            logger.warning("The frozen encoder is random. Name a pretrained one with --model_name_or_path.")
        model.base_model.requires_grad_(False)
        rate = recipe.run.head_learning_rate or recipe.training.get("learning_rate", 0)
        if 0 < rate < _SLOWEST_HEAD_RATE:
            logger.warning("A head alone learns slowly at a rate of %g. Try --head_learning_rate 1e-3.", rate)
    if (scale := label_scale(model, splits.train)) and not kept_head:
        start_at(model, scale)
    recipe.task.prepare(model, tokenizer)
    return model, tokenizer, scale.spread if scale else 1.0


def _as_checkpointed(recipe: Recipe, model: ReprlearnPreTrainedModel) -> ReprlearnPreTrainedModel:
    """Where the data decides which weights exist, a resumed run takes those that its optimizer has a state for."""
    wanted, keys = recipe.training.get("resume_from_checkpoint"), getattr(model.config, "sized_by_data", ())
    if not (wanted and keys):
        return model
    folders = [Path(wanted)] if isinstance(wanted, str) else checkpoints(recipe.output_dir)
    if (folder := next(filter(is_whole, reversed(folders)), None)) is None:
        return model
    saved, config = load_config(str(folder)), copy.deepcopy(model.config)
    sizes = {key: getattr(saved, key) for key in keys if hasattr(saved, key)}
    config.update(sizes)
    return type(model)(config)


def _from_pretrained(recipe: Recipe, source: str, splits: Splits) -> tuple[ReprlearnPreTrainedModel, Any, bool]:
    """Return the model, its tokenizer, and whether it has kept its head."""
    task, name, options = recipe.task, recipe.model.tokenizer_name, recipe.model_options
    check_start(recipe, config := load_config(source, **options))
    tokenizer = load_tokenizer(name or source, config, task.needs_words, **(recipe.hub_options if name else options))
    yielding = recipe.values.keys() - recipe.overrides.keys() if recipe.name in bundled_recipes() else ()
    labels, of_data = task.labels(splits), task.settings_after(config, splits, yielding)
    fixed = _SPELLING_KEYS if may_gain_words(recipe, tokenizer) else ("max_vocab_size", "min_count", *_SPELLING_KEYS)
    if task.name == BIDIRECTIONAL and config.task != BIDIRECTIONAL:  # it reads characters, and its softmax is new
        width = tokenizer.init_kwargs["word_width"]
        tokenizer, _ = new_vocabulary(recipe, splits, config)
        tokenizer.init_kwargs["word_width"] = width
        of_data |= config.tokenizer_settings(tokenizer)
    elif idle := [key for key in fixed if key in recipe.overrides]:
        logger.warning("%s has a vocabulary of its own, so --%s is not used.", source, idle[0])
    with loading(source):
        if isinstance(config, ReprlearnConfig):
            model, kept_head = _from_ours(recipe, config, labels, of_data | config.pair_settings(tokenizer))
            if recipe.run.grow and name is None:
                model = with_new_words(recipe, model, tokenizer, splits, vectors_class(recipe, config))
            warn_of_new_words(recipe, tokenizer, splits, config)
        elif task.has_stock_head and recipe.config.get("head") is None:
            of_data |= stock_settings(recipe, config, ["head"])[1]
            model, kept_head = load_with_stock_head(
                source, task.auto_class, config, tokenizer, labels, of_data, options, recipe.grows
            )
        else:
            of_data |= CompositeConfig.pair_settings(tokenizer)
            model, kept_head = _on_stock_encoder(recipe, config, labels, of_data), False
    return model, tokenizer, kept_head


def _on_stock_encoder(
    recipe: Recipe, config: PreTrainedConfig, labels: Sequence[str], of_data: dict[str, Any]
) -> ReprlearnPreTrainedModel:
    """Put a head of ours on it, which starts from a stock tagger's if that can grow."""
    source, auto_class, known = recipe.model.model_name_or_path, recipe.task.auto_class, label_names(config)
    settings, of_encoder = stock_settings(recipe, config, recipe.config_keys(CompositeConfig))
    settings |= of_data | ({"tags_last_token": True} if stock_objective(config) == CAUSAL else {})
    is_tagger = recipe.task.name == TAGGING and has_head(config, auto_class)
    grown = grown_labels(known, labels) if is_tagger and recipe.grows else None
    model_class = ARCHITECTURES[CompositeConfig.model_type].models[auto_class]
    of_task = {key: settings.pop(key) for key in sorted(settings.keys() - config_fields(CompositeConfig))}
    model = model_class.from_encoder_pretrained(source, grown or labels, recipe.model_options | of_encoder, **settings)
    model.config.update(of_task)  # what a task saves beside the config's fields
    if grown:
        stock = auto_class.from_pretrained(source, use_safetensors=True, **recipe.model_options)
        inherit_labels(model.tagger, stock.state_dict(), known, grown)
        report_labels(source, known, labels)
    return model


def _from_scratch(recipe: Recipe, splits: Splits) -> tuple[ReprlearnPreTrainedModel, Any]:
    model_class = class_of(recipe)
    config_class = model_class.config_class
    settings = {key: value for key, value in recipe.task.config_defaults().items() if hasattr(config_class, key)}
    settings |= usable_settings(recipe, recipe.config_keys(config_class), {}) | recipe.task.config_settings(splits)
    if not recipe.task.reads_text:
        return recipe.task.new_model(model_class, None, splits, settings), None
    frozen = load_frozen(name, recipe.token) if (name := recipe.model.contextual_model) else None
    tokenizer, pretrained = on_first(lambda: new_vocabulary(recipe, splits, checked_config(config_class, settings)))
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
    source = str(recipe.model.model_name_or_path)
    check_start(recipe, config := load_config(source, **recipe.model_options))
    of_data = recipe.task.config_settings(splits)
    names, own = of_data["feature_names"], config.feature_names
    if of_data["num_features"] != config.num_features or (names and own and names != own):
        order = f" In its order they are {listed(own)}." if own else ""
        raise UserError(
            f"{source} reads {config.num_features} features, and the data has {of_data['num_features']}, or others, or "
            f"another order. Choose them with --feature_column_names.{order}"
        )
    with loading(source):
        of_labels = {key: of_data.get(key) for key in ("label_column_name", "class_weights")}
        return _from_ours(recipe, config, recipe.task.labels(splits), of_labels)


def _adjustable_keys(recipe: Recipe, config: ReprlearnConfig) -> list[str]:
    """The keys of a head, and those that shape no weights."""
    keys = [key for key in recipe.config_keys(type(config)) if key in HEAD_KEYS or key.endswith(_TRAINING_ONLY)]
    if "performer" not in (getattr(config, "attention_type", "performer"), recipe.config.get("attention_type")):
        keys += _WINDOW_KEYS
    if isinstance(config, VectorsConfig):  # converted ones have no settings of their own
        keys += _CONTEXT_KEYS & (recipe.config if vectors_class(recipe, config) else recipe.overrides).keys()
    return keys


def _shapes_head(key: str) -> bool:
    return key in {*HEAD_KEYS, "is_pair", "problem_type"} and not key.endswith(_TRAINING_ONLY)


def _from_ours(
    recipe: Recipe, config: ReprlearnConfig, labels: Sequence[str], of_data: dict[str, Any]
) -> tuple[ReprlearnPreTrainedModel, bool]:
    """Return the model, and whether it has kept its head."""
    source, hub_options = recipe.model.model_name_or_path, recipe.model_options
    settings = usable_settings(recipe, _adjustable_keys(recipe, config), config.to_dict()) | of_data
    saved = json.loads(config.to_json_string(False))
    settings = recipe.task.grown_settings(config, settings) if recipe.grows else settings
    goes_on = recipe.task.autoencodes and config.task == recipe.task.name
    if goes_on and recipe.name in bundled_recipes() and settings.get("latent_type") in (None, saved["latent_type"]):
        settings = {key: value for key, value in settings.items() if key not in CODE_KEYS - recipe.overrides.keys()}
    changed = {key for key in settings if _shapes_head(key) and settings[key] != saved[key]}
    fits = config.task == recipe.task.name and recipe.task.head_shape(saved | settings) == recipe.task.head_shape(saved)
    known, free = config.labels, {"head"} if recipe.task.name == TAGGING and recipe.grows else set()
    grown = grown_labels(known, labels, recipe.grows) if fits and changed <= free else None
    had_head = goes_on or config.task not in (None, *PRETRAINING, *AUTOENCODING)
    checked_config(type(config), settings)
    config.update(settings)
    load = partial(recipe.task.auto_class.from_pretrained, source, use_safetensors=True, **hub_options)
    if grown is not None and labels:
        report_labels(source, known, labels)
    if grown == known and not changed:
        return load(config=config), True
    if isinstance(config, FeatureCrfConfig) or (isinstance(config, BowConfig) and grown is None):
        raise UserError(
            f"{source} is all head, and its labels are not this run's. Leave --model_name_or_path out. {RENAME_ADVICE}"
        )
    model_class = ARCHITECTURES[config.model_type].models[recipe.task.auto_class]
    if grown is not None and hasattr(model_class, "with_labels"):
        return load(config=config).with_labels(grown), True
    config.update(label_settings(grown or labels))
    if grown is not None:
        model = model_class(config)
        inherit_labels(model, load().state_dict(), known, grown, config.problem_type)
        return model, True
    with quiet_loading():
        encoder = AutoModel.from_pretrained(source, config=config, use_safetensors=True, **hub_options)
    model = model_class(encoder.config, encoder)
    if kept := recipe.task.take_heads(model, saved, load):
        logger.info("Of the heads of %s, %s go on. Any other starts anew.", source, ", ".join(kept))
    elif had_head:
        logger.warning(
            "The head of %s does not fit this run's head and labels, so a new one is trained. %s", source, RENAME_ADVICE
        )
    return model, False
