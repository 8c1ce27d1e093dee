"""The vocabulary of a run: learning one for a new model, or adding the data's words to a saved model's."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.tasks.loading import load_tokenizer
from hf_reprlearn.text.cuts import WordCuts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.words import SPACE_PATTERN, split_words
from hf_reprlearn.tokenization import WordTokenizer, train_subword_tokenizer
from hf_reprlearn.tokenization.word_tokenizer import DEFAULT_WINDOW
from hf_reprlearn.training.recipe.plan import Recipe
from hf_reprlearn.training.start.word_vectors import Pretrained, match_pretrained, token_uses

logger = logging.getLogger(__name__)

_USUAL_UNKNOWN_SHARE = 0.05


def new_vocabulary(recipe: Recipe, splits: Splits, config: ReprlearnConfig) -> tuple[WordTokenizer, Pretrained | None]:
    """Learn or load the tokenizer of a new model. Also return the pretrained vectors of its words, if any."""
    arguments, wanted = recipe.model, recipe.task.vocabulary
    if wanted.subwords:
        for key in ("normalize_digits", "normalize_typography", "is_split_into_words", "word_vectors"):
            if (recipe.values if key == "word_vectors" else recipe.overrides).get(key):
                raise UserError(f"--{key} is for a vocabulary of whole words, and this one has subwords. Leave it out.")
        if arguments.tokenizer_name is not None:
            tokenizer = load_tokenizer(arguments.tokenizer_name, needs_words=False, **recipe.hub_options)
        else:
            kind: dict[str, Any] = {"style": wanted.subwords, "lowercase": arguments.lowercase}
            texts = recipe.task.texts(splits.train)
            tokenizer = train_subword_tokenizer(texts, arguments.max_vocab_size or 0, arguments.min_count, **kind)
        positions = getattr(config, "max_position_embeddings", 0) or tokenizer.model_max_length
        if arguments.tokenizer_name is None and wanted.fills_positions:
            tokenizer.model_max_length = max(positions, DEFAULT_WINDOW)
        tokenizer.model_max_length = min(tokenizer.model_max_length, positions)
        return tokenizer, None
    if arguments.tokenizer_name is not None:
        tokenizer = load_tokenizer(arguments.tokenizer_name, characters=config.uses_characters, **recipe.hub_options)
        counts, cuts = _training_words(recipe, splits, tokenizer.splitting)
    else:
        counts, cuts = _training_words(recipe, splits, Splitting(wanted.word_pattern))
        tokenizer = WordTokenizer.train(
            counts,
            characters=config.uses_characters,
            ngrams=config.ngram_rule,
            lowercase=arguments.lowercase,
            normalize_digits=arguments.normalize_digits,
            normalize_typography=arguments.normalize_typography,
            min_count=arguments.min_count,
            max_vocab_size=arguments.max_vocab_size,
            word_pattern=wanted.word_pattern,
        )
    if positions := getattr(config, "max_position_embeddings", 0):
        tokenizer.model_max_length = min(tokenizer.model_max_length, positions)
    pretrained = None if arguments.word_vectors is None else match_pretrained(recipe, tokenizer, counts)
    tokenizer = tokenizer if pretrained is None else pretrained.tokenizer
    _save_cuts(tokenizer, cuts)
    return tokenizer, pretrained


def _training_words(recipe: Recipe, splits: Splits, splitting: Splitting) -> tuple[Mapping[str, int], WordCuts]:
    """Count the words of the training data, cut as finely as the task needs. Also return those cuts."""
    counts, cuts = recipe.task.word_counts(splits.train), recipe.task.word_cuts(splits.train, splitting)
    if not any(cuts):
        return counts, cuts
    parts = Counter[str]()
    for word, count in counts.items():
        for part in split_words(word, SPACE_PATTERN, cuts).words:
            parts[part] += count
    return parts, cuts


def _save_cuts(tokenizer: WordTokenizer, cuts: WordCuts) -> None:
    if any(cuts) and cuts != tokenizer.splitting.cuts:
        logger.info("The labels of this data cut words, so words are split further: %s", cuts.settings())
        tokenizer.save_splitting(tokenizer.splitting._replace(cuts=cuts))


def may_gain_words(recipe: Recipe, tokenizer: Any) -> bool:
    """Return whether the recipe lets a saved tokenizer gain words."""
    return recipe.run.grow and getattr(tokenizer, "is_word_level", False) and not recipe.run.freeze_encoder


def with_new_words(recipe: Recipe, model: Any, tokenizer: WordTokenizer, splits: Splits, model_class: Any) -> Any:
    """Add the training data's new words to a saved tokenizer, and return a model of `model_class` that has them.

    A model that predicts words keeps its vocabulary, since its scores would mean something else with another.
    """
    config, arguments = model.config, recipe.model
    if model.predicts_words:
        return model
    counts, cuts = _training_words(recipe, splits, tokenizer.splitting)
    _save_cuts(tokenizer, cuts)
    if not (config.reads_word_ids and hasattr(config, "unk_token_id")):
        return model
    if added := tokenizer.add_words(counts, arguments.min_count, arguments.max_vocab_size):
        logger.info("The vocabulary gains %s words.", f"{added:,}")
        splits.description["new_words"] = added
    if not config.is_word_vectors:
        return model.with_words(added) if added else model
    keys = recipe.config_keys(model_class.config_class)
    settings = {key: getattr(config, key) for key in keys if hasattr(config, key)}
    grown = recipe.task.new_model(model_class, tokenizer, splits, settings)
    grown.inherit_vectors(model.state_dict())
    return grown


def warn_of_new_words(recipe: Recipe, tokenizer: WordTokenizer, splits: Splits, config: ReprlearnConfig) -> None:
    """Warn if a saved model will read much of the training text as unknown words."""
    if getattr(tokenizer, "is_word_level", False) and config.reads_word_ids and not config.is_word_vectors:
        uses = token_uses(tokenizer, _training_words(recipe, splits, tokenizer.splitting)[0])
        if (share := uses[tokenizer.unk_token_id] / max(uses.sum(), 1)) > _USUAL_UNKNOWN_SHARE:
            logger.warning(
                "%s has no vector for %.0f%% of the running words of this data, and does not gain them in this run.",
                recipe.model.model_name_or_path,
                100 * share,
            )
