"""Bringing the training answers within a model's reach, where many cut a word or are long."""

import functools
import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from datasets import Dataset

from hf_reprlearn.data.arrow import iter_column, iter_rows
from hf_reprlearn.tasks.question_answering.answers import NOT_FOUND
from hf_reprlearn.tasks.question_answering.edges import is_between_letters
from hf_reprlearn.text.cuts import NO_CUTS, Cut, WordCuts, cut_points, learn_cuts, needed_cuts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.typography import Offsets

logger = logging.getLogger(__name__)

_USUAL_SHARE = 0.05


def are_many(count: int, total: int) -> bool:
    """Whether so many answers are a trait of the data, and more than the odd ones that any data has."""
    return count > max(2, _USUAL_SHARE * total)


def answer_cuts(dataset: Dataset, splitting: Splitting) -> WordCuts:
    """Return the cuts of `splitting`, and with them those that the answers need, if many lie inside its words."""
    words_of = functools.lru_cache(1)(splitting._replace(cuts=NO_CUTS).words)
    needed, missed, total = Counter[Cut](), 0, 0
    for context, answer in _learnt_answers(dataset):
        cuts = list(needed_cuts(context, words_of(context).offsets, [answer]))
        needed.update(cuts)
        missed += any(cut.at not in cut_points(cut.word, splitting.cuts) for cut in cuts)
        total += 1
    return splitting.cuts.union(learn_cuts(needed, total)) if are_many(missed, total) else splitting.cuts


def answer_settings(dataset: Dataset, windows: Dataset, max_answer_len: int | None) -> dict[str, Any]:
    """Return the `Settings` without which a model could not give many of its training answers.

    Args:
        dataset: The training questions.
        windows: Their labelled windows.
        max_answer_len: The limit so far, or None if it is to stay.
    """
    settings: dict[str, Any] = {}
    cut = [any(is_between_letters(context, edge) for edge in answer) for context, answer in _learnt_answers(dataset)]
    if are_many(sum(cut), len(cut)):
        logger.info("%d of %d answers cut a word, so answers are not widened to whole words.", sum(cut), len(cut))
        settings["align_to_words"] = False
    starts, ends = (np.fromiter(iter_column(windows, f"{edge}_positions"), np.int64) for edge in ("start", "end"))
    lengths = ends - starts + 1
    if max_answer_len is not None and are_many(int((lengths > max_answer_len).sum()), len(cut)):
        settings["max_answer_len"] = int(np.quantile(lengths[lengths > max_answer_len], 0.95, method="higher"))
        logger.info("Many answers have over %d tokens, so %d are allowed.", max_answer_len, settings["max_answer_len"])
    return settings


def _learnt_answers(dataset: Dataset) -> Iterator[tuple[str, Offsets]]:
    """Yield the passage of each question that has an answer in it, and the offsets of the first such answer."""
    for row in iter_rows(dataset):
        for text, start in zip(row["answers"]["text"], row["answers"]["answer_start"], strict=True):
            if start != NOT_FOUND:
                yield row["context"], (start, start + len(text))
                break
