"""From the features of words to their trees: the biaffine head in NumPy, for torch models and exports alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hf_reprlearn.ops.trees.eisner import projective_trees
from hf_reprlearn.ops.trees.matrix_tree import arc_marginals
from hf_reprlearn.ops.trees.spanning import spanning_trees
from hf_reprlearn.runtime.word_features import Floats, Integers, leaky_relu

DECODERS: dict[str, Callable[[Floats], Integers]] = {"mst": spanning_trees, "eisner": projective_trees}
MOST_WORDS = 400
"""A longer sentence is parsed in parts of this size, so that time and memory stay linear."""

_PAIRS_AT_ONCE, _WORDS_AT_ONCE = 2**18, 256


class Trees(NamedTuple):
    """Each word's head, the marginal probability of that arc, and the id of its relation. All are `(words,)`."""

    heads: Integers
    probabilities: Floats
    relations: Integers


class TreeScorer:
    """Scores arcs and relations.

    A word's features are five vectors side by side: as the dependent and as the head of an arc, the same for a
    relation, and the scores of its parts of speech. The first four have yet to pass the activation.

    Args:
        arrays: The head's weights: `arcs`, `relations`, `root` and `distances`.
        relations: Their names. If one is "root", then exactly the arc from the root has it.
    """

    def __init__(self, arrays: Mapping[str, Floats], relations: Sequence[str]) -> None:
        self.arcs, self.root, self.distances = arrays["arcs"][0], arrays["root"], arrays["distances"]
        self.relations = np.hstack(list(arrays["relations"]))  # (size + 1, relations * (size + 1))
        self.edges = np.cumsum([len(self.arcs) - 1] * 2 + [len(self.relations) - 1] * 2)
        self.is_root = np.array([name.lower() == "root" for name in relations])

    def __call__(self, features: Floats, lengths: Integers, decoding: str) -> Trees:
        """Decode `(words, features)`. In a sentence of several parts, the later roots hang on the first."""
        heads, probabilities = np.empty(len(features), np.int64), np.empty(len(features), np.float32)
        for words, before, scores in self.arc_scores(features, lengths):
            found = DECODERS[decoding](scores)
            probabilities[words] = np.take_along_axis(arc_marginals(scores), found[..., None], 2)[..., 0]
            heads[words] = np.where(found > 0, found + before, 0)
        joined = with_one_root(heads, lengths)
        probabilities[joined != heads] = 0
        return Trees(joined, probabilities, self.relation_scores(features, lengths, joined).argmax(1))

    def arc_scores(self, features: Floats, lengths: Integers) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Yield batches of equally long sentences, or parts of sentences.

        Yields:
            The rows of their words in `features`, `(batch, words)`; how many words of the sentence come before each
            part, `(batch, 1)`; and the scores that `ops.trees` takes.
        """
        places = np.arange(len(features)) - _starts(lengths)
        firsts = np.flatnonzero(places % MOST_WORDS == 0)
        sizes, (size, end) = np.diff(firsts, append=len(features)), self.edges[:2]
        for count in np.unique(sizes).tolist():
            alike, rows, steps = firsts[sizes == count, None], max(_PAIRS_AT_ONCE // count**2, 1), np.arange(count)
            reach = len(self.distances) // 2
            by_distance = self.distances[(steps - steps[:, None]).clip(-reach, reach) + reach]
            for at in range(0, len(alike), rows):
                words = alike[at : at + rows] + steps
                vectors = leaky_relu(features[words.ravel(), :end])
                halves = (vectors[:, :size] @ self.arcs[:-1] + self.arcs[-1]).reshape(*words.shape, -1)
                scores = np.empty((*words.shape, 1 + count), np.float32)
                scores[..., 0] = halves[..., :-1] @ self.root[:size]
                scores[..., 1:] = halves[..., :-1] @ vectors[:, size:].reshape(*words.shape, -1).transpose(0, 2, 1)
                scores[..., 1:] += by_distance
                yield words, places[words[:, :1]], scores + halves[..., -1:]

    def relation_scores(self, features: Floats, lengths: Integers, heads: Integers) -> Floats:
        """Score each word's relations to the given head, `(words, relations)`."""
        size, start, middle, end = self.edges
        of_heads = np.ones((len(heads), end - middle + 1, 1), np.float32)
        of_heads[:, :-1, 0] = leaky_relu(features[_starts(lengths) + heads - 1, middle:end])
        of_heads[heads == 0, :-1, 0] = self.root[size:]
        own = np.ones(of_heads.shape[:2], np.float32)
        own[:, :-1] = leaky_relu(features[:, start:middle])
        scores = np.empty((len(heads), len(self.is_root)), np.float32)
        for at in range(0, len(heads), _WORDS_AT_ONCE):  # so that the products stay in the cache
            some = slice(at, at + _WORDS_AT_ONCE)
            halves = (own[some] @ self.relations).reshape(-1, scores.shape[1], own.shape[1])
            scores[some] = (halves @ of_heads[some])[..., 0]
        if self.is_root.any() and not self.is_root.all():
            scores[(heads == 0)[:, None] != self.is_root] = -np.inf
        return scores

    def tag_scores(self, features: Floats) -> Floats:
        """Return `(words, tags)`."""
        return features[:, self.edges[-1] :]


def with_one_root(heads: Integers, lengths: Integers) -> Integers:
    """Return `(words,)` heads with one root in each sentence: any later root is attached to the first."""
    roots = np.flatnonzero(heads == 0)
    starts, joined = _starts(lengths)[roots], heads.copy()
    first_roots = roots[roots.searchsorted(starts)]
    joined[roots] = np.where(roots == first_roots, 0, first_roots - starts + 1)
    return joined


def _starts(lengths: Integers) -> Integers:
    """For every word, the row of its sentence's first word."""
    return (lengths.cumsum() - lengths).repeat(lengths)
