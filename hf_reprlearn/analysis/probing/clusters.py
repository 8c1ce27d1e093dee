"""k-means on the directions of vectors."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from hf_reprlearn.analysis.layers import Vectors
from hf_reprlearn.runtime.whole_texts import unit_rows
from hf_reprlearn.text.quoting import shortened

_EXAMPLES = 5
_MOST_CHARACTERS = 300


def cluster(
    vectors: Vectors, texts: Sequence[str], count: int, seed: int, labels: NDArray[Any] | None = None
) -> dict[str, Any]:
    """Describe the `groups`, largest first, by the texts nearest to their centres. `labels` only score them.

    The mean is taken out first, since the vectors of one layer all point much the same way (Ethayarajh 2019).
    """
    points = unit_rows(vectors - vectors.mean(0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of fewer distinct points
        means = KMeans(min(count, len(points)), n_init=3, random_state=seed).fit(points)
    distances, groups, agreeing = means.transform(points).min(1), [], 0
    for number, size in Counter(means.labels_.tolist()).most_common():
        members = np.flatnonzero(means.labels_ == number)
        central = dict.fromkeys(texts[at] for at in members[np.argsort(distances[members], kind="stable")])
        group: dict[str, Any] = {"size": size}
        if labels is not None:
            label, times = Counter(labels[members].tolist()).most_common(1)[0]
            group, agreeing = group | {"label": label, "share": times / size}, agreeing + times
        groups.append(group | {"examples": [shortened(text, _MOST_CHARACTERS) for text in list(central)[:_EXAMPLES]]})
    if labels is None:
        return {"groups": groups}
    return {
        "purity": agreeing / len(points),
        "normalized_mutual_information": float(normalized_mutual_info_score(labels, means.labels_)),
        "adjusted_rand_index": float(adjusted_rand_score(labels, means.labels_)),
        "groups": groups,
    }
