"""Giving a saved model the words of a run's data that its vocabulary lacks."""

import copy
import logging
from typing import Any

import torch
from torch import Tensor, nn

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.embedder import WordsConfig
from hf_reprlearn.modeling.word_vectors import VectorsConfig
from hf_reprlearn.models.elmo import ElmoConfig
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)


def may_gain_words(recipe: Recipe, tokenizer: Any) -> bool:
    return recipe.run.grow and getattr(tokenizer, "is_word_level", False) and not recipe.run.freeze_encoder


def with_new_words(
    recipe: Recipe, model: ReprlearnPreTrainedModel, tokenizer: WordTokenizer, splits: Splits, vectors_class: Any
) -> ReprlearnPreTrainedModel:
    """Grow the tokenizer, and return the model for it. Converted vectors become a model of `vectors_class`.

    A model that predicts words keeps its vocabulary, since its scores would mean something else with another.
    """
    config, is_vectors = model.config, isinstance(model.config, VectorsConfig)
    with_words = getattr(model, "with_words", None)
    reads_words = with_words is not None or (isinstance(config, WordsConfig) and not isinstance(config, ElmoConfig))
    writes = getattr(model, "predicts_words", False) or recipe.task.autoencodes
    if not may_gain_words(recipe, tokenizer) or not (is_vectors or (reads_words and not writes)):
        return model
    counts, arguments = recipe.task.word_counts(splits.train), recipe.model
    if added := tokenizer.add_words(counts, arguments.min_count, arguments.max_vocab_size):
        logger.info("The vocabulary gains %s words.", f"{added:,}")
        splits.description["new_words"] = added
    if is_vectors:
        return _grown_vectors(recipe, model, tokenizer, splits, vectors_class or type(model))
    if not added:
        return model
    return with_words(added) if with_words else _grown_embedding(model, added)


def _grown_embedding(model: ReprlearnPreTrainedModel, added: int) -> ReprlearnPreTrainedModel:
    """Each new word starts as what it was so far: the unknown word."""
    table, config = model.get_input_embeddings().weight, copy.deepcopy(model.config)
    rows = torch.cat([table, table[config.unk_token_id].expand(added, -1)])
    config.vocab_size += added
    grown, saved = type(model)(config), model.state_dict(keep_vars=True)
    grown.load_state_dict({name: rows if weights is table else weights for name, weights in saved.items()})
    return grown


@torch.no_grad()
def _grown_vectors(
    recipe: Recipe, model: nn.Module, tokenizer: WordTokenizer, splits: Splits, model_class: Any
) -> ReprlearnPreTrainedModel:
    """New words start as in a new model. The counts by which words are dropped and drawn add up, as in gensim."""
    keys = recipe.config_keys(model_class.config_class)
    settings = {key: getattr(model.config, key) for key in keys if hasattr(model.config, key)}
    grown, saved = recipe.task.new_model(model_class, tokenizer, splits, settings), model.state_dict()
    weights: dict[str, Tensor] = grown.state_dict()
    for name, old in saved.items():
        if name == "ngrams.weight":
            weights[name][torch.searchsorted(weights["ngrams.buckets"], saved["ngrams.buckets"])] = old
        elif name == "sampling.counts":
            weights[name][: len(old)] += old
        elif not name.startswith("ngrams."):
            weights[name][: len(old)] = old
    return grown
