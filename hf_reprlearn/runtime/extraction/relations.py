"""From entities to their relations: the scores of `RelationScorer` in NumPy, and their decoding."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.ops.range_max import range_max
from hf_reprlearn.runtime.calibration import sigmoid
from hf_reprlearn.runtime.extraction.spans import BUCKETS, Spans
from hf_reprlearn.runtime.word_features import Floats, Integers, leaky_relu
from hf_reprlearn.text.word_types import ranges

PARTS = 5
"""A word's features for relations: as an entity's first, last and inner word, and between a pair in each direction."""

RELATION_PRIOR = -3.0  # the logit that a relation starts with, since most pairs have none

_PAIRS_AT_ONCE = 4096


class Links(NamedTuple):
    """Relations. `heads` and `tails` are indices of entities, and each field is `(relations,)`."""

    heads: Integers
    tails: Integers
    types: Integers
    scores: Floats


def allowed_relations(labels: Sequence[str], settings: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Return `(head types, tail types, relations)`: whether the model's `relation_types` allow that combination."""
    relations = settings["relations"]
    allowed = np.full((len(labels), len(labels), len(relations)), not settings["relation_types"])
    for relation, head, tail in settings["relation_types"]:
        allowed[labels.index(head), labels.index(tail), relations.index(relation)] = True
    return allowed


class RelationFinder:
    """Scores the pairs of entities that share a sentence, and lie within the model's `max_relation_distance`.

    Args:
        arrays: The weights of the head.
        labels: The entity types.
        settings: The model's `extraction_settings`.
    """

    def __init__(self, arrays: Mapping[str, Floats], labels: Sequence[str], settings: Mapping[str, Any]) -> None:
        self.weights = {name.removeprefix("relations."): each for name, each in arrays.items()}
        self.settings, self.allowed = settings, allowed_relations(labels, settings)

    def __call__(self, features: Floats, lengths: Integers, spans: Spans, threshold: float) -> Links:
        """Return the relations whose probability is over the threshold, ordered by their heads and tails."""
        parts = np.split(features[:, -PARTS * self.settings["relation_size"] :], PARTS, 1)
        found: list[Any] = [(*np.zeros((3, 0), np.int64), np.zeros(0, np.float32))]
        for earlier, later in self._pairs(spans, lengths):
            heads, tails = np.stack([earlier, later], 1), np.stack([later, earlier], 1)  # (pairs, directions)
            scores = sigmoid(self.logits(parts, spans, earlier, later))
            scores *= self.allowed[spans.types[heads], spans.types[tails]]
            if self.settings["one_relation_per_pair"]:
                flat = scores.reshape(len(scores), -1)
                scores = (flat * (np.arange(flat.shape[1]) == flat.argmax(1)[:, None])).reshape(scores.shape)
            place = np.nonzero(scores > threshold)
            found.append((heads[place[:2]], tails[place[:2]], place[2], scores[place]))
        columns = [np.concatenate(column) for column in zip(*found, strict=True)]
        order = np.lexsort((columns[1], columns[0]))
        return Links(*(column[order] for column in columns))

    def _pairs(self, spans: Spans, lengths: Integers) -> Iterator[tuple[Integers, Integers]]:
        """Yield batches of pairs that may have a relation. The first of a pair starts earlier, or else is longer."""
        order, ends = np.lexsort((spans.types, -spans.lasts, spans.firsts)), lengths.cumsum()
        firsts, lasts = spans.firsts[order], spans.lasts[order]
        sentence_ends = ends[ends.searchsorted(firsts, "right")]
        stops = firsts.searchsorted(np.minimum(lasts + 2 + self.settings["max_relation_distance"], sentence_ends))
        counts, may_link = stops - np.arange(1, len(order) + 1), np.asarray(self.allowed.any(2))
        edges = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
        for some in np.split(np.arange(len(order)), edges):
            earlier, later = order[some.repeat(counts[some])], order[ranges(some + 1, counts[some])]
            if (kept := (may_link | may_link.T)[spans.types[earlier], spans.types[later]]).any():
                yield earlier[kept], later[kept]

    def logits(self, parts: Sequence[Floats], spans: Spans, earlier: Integers, later: Integers) -> Floats:
        """Return `(pairs, 2, relations)`: with the earlier entity as the head, and with the later one."""
        weights = self.weights
        used, pairs = np.unique(np.concatenate([earlier, later]), return_inverse=True)
        (firsts, lasts, types, _), (one, other) = spans.at(used), pairs.reshape(2, -1)
        start, stop = firsts.min(), lasts.max() + 1
        firsts, lasts = firsts - start, lasts - start
        as_first, as_last, inner, *between = (part[start:stop] for part in parts)
        vectors = as_first[firsts] + as_last[lasts] + range_max(inner, firsts, lasts + 1, np)
        vectors += weights["widths"][np.searchsorted(BUCKETS, lasts - firsts)] + weights["types"][types]
        vectors = (vectors - vectors.mean(1, keepdims=True)) / np.sqrt(vectors.var(1, keepdims=True) + 1e-5)
        as_head, as_tail = np.split(vectors @ weights["roles.weight"].T + weights["roles.bias"], 2, 1)
        hidden = range_max(np.hstack(between), lasts[one] + 1, firsts[other], np).reshape(len(one), 2, -1)
        hidden += weights["gaps"][np.searchsorted(BUCKETS, firsts[other] - lasts[one] - 1)]
        hidden += ((vectors[one] * vectors[other]) @ weights["product.weight"].T)[:, None]
        hidden += np.stack([as_head[one] + as_tail[other], as_head[other] + as_tail[one]], 1)
        logits = leaky_relu(hidden).reshape(2 * len(one), -1) @ weights["output.weight"].T + weights["output.bias"]
        return logits.reshape(len(one), 2, -1) + np.float32(RELATION_PRIOR)
