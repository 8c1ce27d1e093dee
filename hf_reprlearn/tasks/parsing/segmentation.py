"""Deciding how a parser splits raw text, and learning that from its treebank."""

import logging
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.tasks.parsing.data import is_tokenised
from hf_reprlearn.tasks.parsing.predictor import parser_of
from hf_reprlearn.tasks.parsing.segmenter_training import learn_multiwords, learn_segmenter

logger = logging.getLogger(__name__)

LEARNT, RULES = "learnt", "rules"

_ENOUGH_SENTENCES, _GOOD_SHARE = 1000, 0.95


def learn_segmentation(model: Any, tokenizer: Any, treebank: Dataset, wanted: str | None, seed: int) -> None:
    """Give a model the `wanted` way to split text.

    By default a large treebank teaches a segmenter. A small one does so only if the model's present way, which for a
    new model is the rules, misses many of its tokens. A treebank that lacks its raw text teaches no segmenter.
    """
    if wanted is None:
        if is_tokenised(treebank):
            logger.info("The treebank has a space after every token, so it cannot teach how to split raw text.")
        elif len(treebank) >= _ENOUGH_SENTENCES or _share_found(model, tokenizer, treebank) < _GOOD_SHARE:
            wanted = LEARNT
    if wanted is None and (model.segmenter_weights is not None or model.settings.multiwords):
        return
    if wanted == LEARNT:
        logger.info("Learning to split raw text as the treebank does.")
    weights, settings = learn_segmenter(treebank, seed) if wanted == LEARNT else (None, None)
    model.set_segmentation(weights, settings, learn_multiwords(treebank))


def _share_found(model: Any, tokenizer: Any, treebank: Dataset) -> float:
    rows = list(iter_rows(treebank))
    gold = {(at, *place) for at, row in enumerate(rows) for place in zip(row["starts"], row["ends"], strict=True)}
    texts = parser_of(model, tokenizer).find_words([row["text"] for row in rows], "none")
    found = {(at, *place) for at, sentences in enumerate(texts) for each in sentences for place in each.offsets}
    return len(gold & found) / len(gold)
