"""Rewriting the probabilities of tags from one scheme in another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.schemes import OUTSIDE, scheme_of, split_tag


def convert_probabilities(
    probabilities: NDArray[np.float32], labels: Sequence[str], new_labels: Sequence[str]
) -> NDArray[np.float32]:
    """Map a sentence's `(words, labels)` to `(words, new_labels)`, which are the whole of a `label_set`.

    Certain tags come out as from `convert_tags`. Probabilities of single words do not say how likely two neighbours are
    to share a span. That is taken to be as likely as both allow, which is exact if no path is ill formed.
    """
    types = list(dict.fromkeys(split_tag(label)[1] for label in new_labels if label != OUTSIDE))
    of_prefix = {prefix: np.zeros((len(probabilities), len(types)), np.float32) for prefix in "BIES"}
    outside = np.zeros(len(probabilities), np.float32)
    for column, (prefix, name) in zip(probabilities.T, map(split_tag, labels), strict=True):
        total = of_prefix[prefix][:, types.index(name)] if name else outside
        total += column
    begin, inside, end, single = of_prefix.values()  # each (words, types)
    whole = begin + inside + end + single
    joined = np.minimum((begin + inside)[:-1], (inside + end)[1:])  # (words - 1, types)
    goes_back, goes_on = (np.pad(joined, (ends, (0, 0))) / np.maximum(whole, 1e-30) for ends in ((1, 0), (0, 1)))
    if scheme_of(new_labels) == "bio":
        goes_on = np.ones_like(whole)
    shares = {
        "B": (1 - goes_back) * goes_on,
        "I": goes_back * goes_on,
        "E": goes_back * (1 - goes_on),
        "S": (1 - goes_back) * (1 - goes_on),
    }
    columns = [
        (whole * shares[prefix])[:, types.index(name)] if name else outside
        for prefix, name in map(split_tag, new_labels)
    ]
    return np.maximum(np.stack(columns, axis=1), 0)
