"""Scores of word vectors on tests of similarity and analogy.

As in gensim, case is ignored, a word stands for its most frequent spelling, and an item with an unknown word is left
out. So scores can be compared only at a like `coverage`. A score that nothing is left for is None.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SCORES_AT_ONCE = 20_000_000


def similarity_scores(
    words: Sequence[str], units: NDArray[np.float32], pairs: Sequence[Sequence[str]], judged: Sequence[float]
) -> dict[str, Any]:
    """Correlate the cosines of pairs with people's judgements. `units` are the words' vectors at length 1."""
    from scipy import stats  # it takes half a second

    rows, covered = _rows(_first_spellings(words), pairs)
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
    """Answer "a is to b as c is to ?" with the word nearest to b - a + c, other than those (Mikolov et al. 2013a)."""
    firsts = _first_spellings(words)
    rows, covered = _rows(firsts, questions)
    first_of = np.array([firsts[word.casefold()] for word in words])
    later = np.flatnonzero(first_of != np.arange(len(words)))  # such as "King" after "king"
    later = later[np.isin(first_of[later], rows[:, :3])]
    correct, step = np.zeros(len(questions), bool), max(_SCORES_AT_ONCE // len(words), 1)
    for start in range(0, len(rows), step):
        asked = rows[start : start + step]
        cosines = (units[asked[:, 1]] - units[asked[:, 0]] + units[asked[:, 2]]) @ units.T
        np.put_along_axis(cosines, asked[:, :3], -np.inf, axis=1)
        cosines[:, later] = np.where((first_of[later] == asked[:, :3, None]).any(1), -np.inf, cosines[:, later])
        correct[np.flatnonzero(covered)[start : start + step]] = first_of[cosines.argmax(1)] == asked[:, 3]

    def summary(among: NDArray[np.bool_]) -> dict[str, Any]:
        accuracy = float(correct[among & covered].mean()) if (among & covered).any() else None
        return {"accuracy": accuracy, "coverage": float(covered[among].mean()), "questions": int(among.sum())}

    per_section = {name: summary(np.asarray(sections) == name) for name in dict.fromkeys(sections) if name}
    return summary(np.ones(len(questions), bool)) | {"per_section": per_section}


def _first_spellings(words: Sequence[str]) -> dict[str, int]:
    return {word.casefold(): row for row, word in reversed(list(enumerate(words)))}


def _rows(firsts: dict[str, int], items: Sequence[Sequence[str]]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the rows of the words of each covered item, and which items those are."""
    rows = np.array([[firsts.get(word.casefold(), -1) for word in item] for item in items], dtype=np.int64)
    covered = rows.min(axis=1) >= 0
    return rows[covered], covered
