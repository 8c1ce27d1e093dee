"""Scores of word vectors on tests of similarity and analogy.

A word stands for its own entry, or failing that for the most frequent one that differs only in case. gensim takes the
latter always. An item with an unknown word is left out, so scores can be compared only at a like `coverage`. A score
that nothing is left for is None.
"""

import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SCORES_AT_ONCE = 20_000_000


def similarity_scores(
    words: Sequence[str], units: NDArray[np.float32], pairs: Sequence[Sequence[str]], judged: Sequence[float]
) -> dict[str, Any]:
    """Correlate the cosines of pairs with people's judgements. `units` are the words' vectors at length 1."""
    from scipy import stats  # it takes half a second

    rows, covered = _rows(words, pairs)
    cosines, gold = (units[rows[:, 0]] * units[rows[:, 1]]).sum(1), np.asarray(judged)[covered]
    varies = len(set(cosines)) > 1 and len(set(gold)) > 1
    return {
        "spearmanr": float(stats.spearmanr(cosines, gold).statistic) if varies else None,
        "pearsonr": float(stats.pearsonr(cosines.astype(np.float64), gold).statistic) if varies else None,
        "coverage": float(covered.mean()),
        "pairs": len(pairs),
    }


def analogy_scores(
    words: Sequence[str], units: NDArray[np.float32], questions: Sequence[Sequence[str]], sections: Sequence[str]
) -> dict[str, Any]:
    """Answer "a is to b as c is to ?" with the word nearest to b - a + c, other than those (Mikolov et al. 2013a).

    As in gensim, the answer may come in any case, and no other case of a, b or c is a candidate. But two entries that
    the test itself tells apart, such as "essen" and "Essen", are different words.
    """
    rows, covered = _rows(words, questions)
    tested = np.unique(rows).tolist()
    of_tested = {_caseless(words[row]): row for row in reversed(tested)}
    stands_for = np.array([of_tested.get(_caseless(word), row) for row, word in enumerate(words)])
    stands_for[tested] = tested
    variants = np.flatnonzero(stands_for != np.arange(len(words)))  # such as "King" beside "king"
    correct, step = np.zeros(len(questions), bool), max(_SCORES_AT_ONCE // len(words), 1)
    for start in range(0, len(rows), step):
        asked = rows[start : start + step]
        cosines = (units[asked[:, 1]] - units[asked[:, 0]] + units[asked[:, 2]]) @ units.T
        np.put_along_axis(cosines, asked[:, :3], -np.inf, axis=1)
        is_asked = (stands_for[variants] == asked[:, :3, None]).any(1)
        cosines[:, variants] = np.where(is_asked, -np.inf, cosines[:, variants])
        correct[np.flatnonzero(covered)[start : start + step]] = stands_for[cosines.argmax(1)] == asked[:, 3]

    def summary(among: NDArray[np.bool_]) -> dict[str, Any]:
        accuracy = float(correct[among & covered].mean()) if (among & covered).any() else None
        return {"accuracy": accuracy, "coverage": float(covered[among].mean()), "questions": int(among.sum())}

    per_section = {name: summary(np.asarray(sections) == name) for name in dict.fromkeys(sections) if name}
    return summary(np.ones(len(questions), bool)) | {"per_section": per_section}


def _caseless(word: str) -> str:
    """`casefold` would also merge "maße" with "masse". A final sigma is merged, because capitals do not show it."""
    return unicodedata.normalize("NFC", word).lower().replace("ς", "σ")


def _rows(words: Sequence[str], items: Sequence[Sequence[str]]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the rows of the words of each covered item, and which items those are."""
    found = dict.fromkeys((word for item in items for word in item), -1)
    composed = partial(unicodedata.normalize, "NFC")
    for spelt, entry_spelt in ((str, str), (composed, composed), (_caseless, _caseless), (str, str.upper)):
        if missing := [word for word, row in found.items() if row < 0]:  # the last step finds "straße" for "STRASSE"
            entries = {entry_spelt(words[row]): row for row in reversed(range(len(words)))}
            found |= {word: entries.get(spelt(word), -1) for word in missing}
    rows = np.array([[found[word] for word in item] for item in items], dtype=np.int64)
    covered = rows.min(axis=1) >= 0
    return rows[covered], covered
