"""Exact match and F1 as SQuAD's official scripts define them (Rajpurkar et al. 2016, 2018), from 0 to 100."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_reprlearn.text.typography import UNSPACED, UNSPACED_CHARACTER, plain_spelling

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_UNSPACED_LETTER = re.compile(rf"(?=\w)[{UNSPACED}]")


def answer_words(text: str) -> list[str]:
    """An answer's words in lower case, without ASCII punctuation and English articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def score_answer(prediction: str, references: Sequence[str], version_2: bool) -> tuple[float, float]:
    """Return the best exact match and F1 against any reference, from 0 to 1.

    Version 2 passes over a reference that has no words, takes none at all for "no answer", and gives F1 1 where both
    sides are empty.
    """
    given, wanted = answer_words(prediction), list(map(answer_words, references))
    if version_2:
        wanted = list(filter(None, wanted)) or [[]]

    def f1(words: list[str]) -> float:
        shared = (Counter(given) & Counter(words)).total()
        return 2 * shared / (len(given) + len(words)) if given or words else float(version_2)

    return float(given in wanted), max(map(f1, wanted), default=0.0)


def is_unspaced(text: str) -> bool:
    """Whether a text has a letter of a script that puts no spaces between words, such as Chinese or Thai."""
    return _UNSPACED_LETTER.search(text) is not None


def character_f1(prediction: str, references: Sequence[str]) -> float:
    """Return the F1 of version 2, from 0 to 1, with each character of a script without spaces as a word.

    Typography and the punctuation of every script are ignored.
    """

    def spaced(text: str) -> str:
        kept = "".join(each for each in plain_spelling(text) if unicodedata.category(each)[0] != "P")
        return UNSPACED_CHARACTER.sub(r" \g<0> ", kept)

    return score_answer(spaced(prediction), list(map(spaced, references)), version_2=True)[1]


def score_answers(
    predictions: Sequence[str], references: Sequence[Sequence[str]], version_2: bool
) -> NDArray[np.float64]:
    """Return `(questions, 2)`: exact match and F1."""
    pairs = zip(predictions, references, strict=True)
    return 100 * np.array([score_answer(prediction, texts, version_2) for prediction, texts in pairs]).reshape(-1, 2)


def groups_of(has_answer: NDArray[np.bool_]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """The questions that SQuAD 2.0 scores together, if there are any, with the start of their scores' names."""
    groups = {"": has_answer | True, "HasAns_": has_answer, "NoAns_": ~has_answer}
    return ((prefix, chosen) for prefix, chosen in groups.items() if chosen.any())


def best_threshold(doubts: ArrayLike, gains: ArrayLike) -> float:
    """Find the doubt above which to give no answer, if answering a question instead `gains` so much.

    It lies halfway between the doubts on its two sides.
    """
    levels, places = np.unique(np.asarray(doubts, float), return_inverse=True)
    totals = np.concatenate([[0], np.bincount(places, np.asarray(gains, float)).cumsum()])
    edges, best = np.concatenate([levels[:1] - 1, levels, levels[-1:] + 1]), int(totals.argmax())
    return float(edges[best : best + 2].mean())
