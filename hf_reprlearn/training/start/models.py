"""Building the model and the tokenizer that a recipe asks for."""

import copy
import logging
from typing import Any

from transformers import PreTrainedModel

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.positions import fit_window, usable_positions
from hf_reprlearn.modeling.sentence_modules import SentenceModules
from hf_reprlearn.tasks.loading import load_config, load_tokenizer, loading
from hf_reprlearn.tasks.registry import task_name
from hf_reprlearn.text.name_list import save_names
from hf_reprlearn.training.output.checkpoints import is_whole
from hf_reprlearn.training.output.results import portable
from hf_reprlearn.training.output.resume import resumable
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe.model_keys import checked_config, new_model_class, usable_settings
from hf_reprlearn.training.recipe.plan import Recipe
from hf_reprlearn.training.start.contextual import frozen_encoders, load_frozen
from hf_reprlearn.training.start.label_scale import scale_to_labels
from hf_reprlearn.training.start.saved_model import Head, SavedModel
from hf_reprlearn.training.start.static import with_static_start
from hf_reprlearn.training.start.vocabulary import may_gain_words, new_vocabulary, warn_of_new_words, with_new_words

logger = logging.getLogger(__name__)

_SPELLING_KEYS = ("lowercase", "normalize_digits", "normalize_typography")


def build_model(recipe: Recipe, splits: Splits) -> tuple[PreTrainedModel, Any, float, bool]:
    """Build a new model, or load the one that the run starts from.

    Returns:
        The model, its tokenizer (None if it reads numbers), the labels' spread, which is 1 except in regression, and
        whether the head is untrained.
    """
    source = recipe.model.model_name_or_path
    if source is None:
        (model, tokenizer), has_new_head = _from_scratch(recipe, splits), True
    else:
        with with_static_start(recipe) as start:
            saved = SavedModel(start, recipe.task.labels(splits))
            model, tokenizer = _from_saved(start, splits, saved)
        has_new_head = saved.head is Head.REPLACE
    if (window := recipe.model.max_seq_length) is not None:
        if (positions := usable_positions(model)) and window > positions:
            owner = source or "the new model. Raise --num_learned_positions"
            raise UserError(f"--max_seq_length {window} is more than the {positions} positions of {owner}.")
        tokenizer.model_max_length = window
    elif tokenizer is not None:
        fit_window(tokenizer, model)
    model = _sized_as_checkpoint(recipe, recipe.task.sized_for(model, tokenizer, splits))
    if recipe.run.freeze_encoder:
        if source is None:
            logger.warning("The frozen encoder is random. Name a pretrained one with --model_name_or_path.")
        model.base_model.requires_grad_(False)
    return model, tokenizer, scale_to_labels(model, splits.train, has_new_head), has_new_head


def _sized_as_checkpoint(recipe: Recipe, model: PreTrainedModel) -> PreTrainedModel:
    """When resuming a model whose weights depend on the data, give it the sizes that the checkpoint has."""
    keys = getattr(model.config, "sized_by_data", ())
    if not keys or (folder := next(filter(is_whole, reversed(resumable(recipe))), None)) is None:
        return model
    saved, config = load_config(str(folder)), copy.deepcopy(model.config)
    sizes = {key: getattr(saved, key) for key in keys if hasattr(saved, key)}
    config.update(sizes)
    return type(model)(config)


def _from_saved(recipe: Recipe, splits: Splits, saved: SavedModel) -> tuple[PreTrainedModel, Any]:
    task, name, config = recipe.task, recipe.model.tokenizer_name, saved.config
    settings = task.config_settings(splits)
    if not task.reads_text:
        return saved.load(settings, None), None
    options = recipe.hub_options if name else recipe.model_options
    tokenizer = load_tokenizer(name or saved.source, config, task.needs_words, **options)
    if task_name(config) != task.name:  # which has no use for it, and would publish its names unnoticed
        save_names(tokenizer.init_kwargs, None)
    fixed = _SPELLING_KEYS if may_gain_words(recipe, tokenizer) else ("max_vocab_size", "min_count", *_SPELLING_KEYS)
    if saved.is_ours and not config.reads_word_ids and saved.model_class.predicts_words and config.task != task.name:
        width = tokenizer.init_kwargs["word_width"]  # only the new softmax depends on the vocabulary, so learn one
        tokenizer, _ = new_vocabulary(recipe, splits, config)
        tokenizer.init_kwargs["word_width"] = width
        settings |= config.tokenizer_settings(tokenizer)
    elif unused := [key for key in fixed if key in recipe.overrides]:
        logger.warning("%s has a vocabulary of its own, so --%s is not used.", saved.source, unused[0])
    if not saved.is_ours and getattr(task.pipeline_class, "takes_any_encoder", False):
        settings |= _from_sentence_modules(recipe, saved.source, tokenizer)
    model = saved.load(settings, tokenizer)
    if saved.is_ours:
        if name is None and may_gain_words(recipe, tokenizer):
            model = with_new_words(recipe, model, tokenizer, splits, saved.model_class)
        warn_of_new_words(recipe, tokenizer, splits, config)
    return model, tokenizer


def _from_sentence_modules(recipe: Recipe, source: str, tokenizer: Any) -> dict[str, Any]:
    """Keep a sentence-transformers model's window, return its pooling as a setting, and name what training drops."""
    with loading(source):
        modules = SentenceModules(source, recipe.model_options)
    tokenizer.model_max_length = modules.window or tokenizer.model_max_length
    dropped = [name for name in modules.extras if name != "Normalize module"]  # which changes no cosine
    if modules.lowercase and tokenizer.tokenize("A") != tokenizer.tokenize("a"):
        dropped.append("do_lower_case")
    if dropped:
        logger.warning(
            "Only the encoder of %s is trained and saved, without its %s. So the vectors do not start as its own.",
            source,
            ", ".join(dropped),
        )
    is_chosen = "pooling" in recipe.config and "pooling" not in recipe.default_keys
    return {"pooling": modules.pooling} if modules.kinds and modules.pooling and not is_chosen else {}


def _from_scratch(recipe: Recipe, splits: Splits) -> tuple[PreTrainedModel, Any]:
    model_class = new_model_class(recipe)
    config_class = model_class.config_class
    settings = {key: value for key, value in model_class.head_defaults.items() if hasattr(config_class, key)}
    settings |= usable_settings(recipe, recipe.config_keys(config_class)) | recipe.task.config_settings(splits)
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
