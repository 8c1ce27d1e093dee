"""The vocabulary of a run: learning one for a new model, and checking that a saved one covers the data."""

import logging
from typing import Any

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnConfig
from hf_reprlearn.modeling.word_vectors import VectorsConfig
from hf_reprlearn.models.elmo import ElmoConfig
from hf_reprlearn.tasks.loading import load_tokenizer
from hf_reprlearn.tokenization import WordTokenizer, train_subword_tokenizer
from hf_reprlearn.tokenization.word_tokenizer import DEFAULT_WINDOW
from hf_reprlearn.training.recipe.plan import Recipe
from hf_reprlearn.training.start.word_vectors import Pretrained, match_pretrained, token_uses

logger = logging.getLogger(__name__)

_USUAL_UNKNOWN_SHARE = 0.05


def new_vocabulary(recipe: Recipe, splits: Splits, config: ReprlearnConfig) -> tuple[WordTokenizer, Pretrained | None]:
    arguments = recipe.model
    if (texts := recipe.task.subword_texts(splits.train)) is not None:
        for key in ("normalize_digits", "is_split_into_words"):
            if recipe.overrides.get(key):
                raise UserError(f"--{key} is for a vocabulary of whole words, and this one has subwords. Leave it out.")
        if arguments.tokenizer_name is not None:
            tokenizer = load_tokenizer(arguments.tokenizer_name, needs_words=False, **recipe.hub_options)
        else:
            kind: dict[str, Any] = {"style": recipe.task.subword_style, "lowercase": arguments.lowercase}
            tokenizer = train_subword_tokenizer(texts, arguments.max_vocab_size or 0, arguments.min_count, **kind)
        positions = getattr(config, "max_position_embeddings", 0) or tokenizer.model_max_length
        if arguments.tokenizer_name is None and not recipe.task.generates:
            tokenizer.model_max_length = max(positions, DEFAULT_WINDOW)
        tokenizer.model_max_length = min(tokenizer.model_max_length, positions)
        return tokenizer, None
    counts = recipe.task.word_counts(splits.train)
    if arguments.tokenizer_name is not None:
        tokenizer = load_tokenizer(arguments.tokenizer_name, characters=config.uses_characters, **recipe.hub_options)
    else:
        tokenizer = WordTokenizer.train(
            counts,
            characters=config.uses_characters,
            ngrams=config.ngram_rule,
            lowercase=arguments.lowercase,
            normalize_digits=arguments.normalize_digits,
            min_count=arguments.min_count,
            max_vocab_size=arguments.max_vocab_size,
            word_pattern=recipe.task.word_pattern,
        )
    if positions := getattr(config, "max_position_embeddings", 0):
        tokenizer.model_max_length = min(tokenizer.model_max_length, positions)
    if arguments.word_vectors is None:
        return tokenizer, None
    pretrained = match_pretrained(recipe, tokenizer, counts)
    return pretrained.tokenizer, pretrained


def warn_of_new_words(recipe: Recipe, tokenizer: WordTokenizer, splits: Splits, config: ReprlearnConfig) -> None:
    if getattr(tokenizer, "is_word_level", False) and not isinstance(config, VectorsConfig | ElmoConfig):
        uses = token_uses(tokenizer, recipe.task.word_counts(splits.train))
        if (share := uses[tokenizer.unk_token_id] / max(uses.sum(), 1)) > _USUAL_UNKNOWN_SHARE:
            logger.warning(
                "%s has no vector for %.0f%% of the running words of this data, and does not gain them in this run.",
                recipe.model.model_name_or_path,
                100 * share,
            )
