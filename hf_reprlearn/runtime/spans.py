"""Reading spans from a tagger's best tags, and the probability of each span.

A span's probability is the total of all the tag sequences from which that span is read: same start, end and type. So it
counts the doubt about the words on either side too, and every spelling, as a softmax may open a span with B-X or I-X.

The tags of a sentence are a Markov chain. Given the tag j at a word, the word before has the tag i with probability

    forward[i] * factors[i, j] / sum_k forward[k] * factors[k, j]

So the marginals of the word after a span are passed back to the word before it, through only those pairs of tags that
break at the span's two ends and join inside it. A softmax is the chain whose factors are all 1.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.schemes import span_links, split_tag

Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]

_TINY = 1e-300


class Chain(NamedTuple):
    """A distribution over the tags of sentences that lie end to end.

    Attributes:
        marginals: `(words, tags)`, each tag's probability.
        forward: `(words, tags)`, the same if only the scores up to that word are counted.
        factors: `(tags, tags)`, the exponential of each transition's score, (from, to), on any scale up to 1.
    """

    marginals: Floats
    forward: Floats
    factors: Floats


class Decoded(NamedTuple):
    """The index of each word's best tag and that tag's probability, both `(words,)`.

    With a `chain`, spans are scored as wholes. Without one, a span gets the mean probability of its tags.
    """

    tags: Integers
    probabilities: NDArray[np.float32]
    chain: Chain | None = None


class SpanReader:
    """Finds and scores the spans of many sentences at once.

    Args:
        tags: Each label as a tag of a scheme such as BIO. With None, every word is a span of its own.
    """

    def __init__(self, tags: Sequence[str] | None) -> None:
        self.has_spans = tags is not None
        left_open, continued = np.array(span_links(tags or ()), np.int64)
        types = np.array([split_tag(tag)[1] for tag in tags or ()], object)
        self.joins, self.same_type = left_open[:, None] == continued, types[:, None] == types  # both (tags, tags)

    def __call__(self, decoded: Decoded, is_break: Booleans, wanted: Booleans) -> tuple[Integers, Integers, Floats]:
        """Return each span's first word, the word after its last, and its score. A word outside all spans is one too.

        Args:
            decoded: The tags of all the words.
            is_break: `(words + 1,)`, true before each word that no span can reach from the left, and at the end.
            wanted: `(tags,)`, whether to return the spans that open with each tag.
        """
        tags, probabilities, chain = decoded
        is_edge = is_break | (not self.has_spans)
        if self.has_spans:
            is_edge[1:-1] |= ~self.joins[tags[:-1], tags[1:]]
        edges = is_edge.nonzero()[0]
        kept = wanted[tags[edges[:-1]]].nonzero()[0]
        firsts, stops = edges[kept], edges[kept + 1]
        if chain is not None and self.has_spans and len(kept):
            scores = self._probabilities(chain, is_break, firsts, stops, tags[firsts])
        else:
            scores = np.add.reduceat(probabilities.astype(np.float64), edges[:-1])[kept] / (stops - firsts)
        return firsts, stops, np.minimum(scores, 1.0)

    def _probabilities(
        self, chain: Chain, is_break: Booleans, firsts: Integers, stops: Integers, first_tags: Integers
    ) -> Floats:
        marginals, forward, factors = chain
        joining = factors * self.joins
        breaking = factors - joining

        def passed_back(mass: Floats, words: Integers, allowed: Floats) -> Floats:
            """Move `(spans, tags)` probabilities to the word before. `@` would wake threads that slow the encoder's."""
            before = forward[words - 1]
            shares = mass / np.maximum(np.einsum("si,ij->sj", before, factors), _TINY)
            return before * np.einsum("sj,ij->si", shares, allowed)

        # Under a CRF's constraints a tag alone may say whether it closes or opens a span, which saves those steps.
        may_close, may_open, words = breaking.any(1), breaking.any(0), stops - 1
        if (may_close & joining.any(1)).any():
            closed = passed_back(marginals.take(stops, 0, mode="clip"), stops, breaking)
        else:
            closed = marginals[words] * may_close
        mass = np.where(is_break[stops, None], marginals[words], closed) * self.same_type[first_tags]
        mass = mass.astype(np.float64, copy=False)
        longer = (words > firsts).nonzero()[0]
        while len(longer):
            mass[longer] = passed_back(mass[longer], words[longer], joining)
            words[longer] -= 1
            longer = longer[words[longer] > firsts[longer]]
        opened = passed_back(mass, firsts, breaking) if (may_open & joining.any(0)).any() else mass * may_open
        return np.where(is_break[firsts, None], mass, opened).sum(1)


WORD_READER = SpanReader(None)


def sentence_breaks(lengths: Integers) -> Booleans:
    """Return the `is_break` of sentences of these lengths."""
    is_break = np.zeros(lengths.sum() + 1, bool)
    is_break[0] = is_break[lengths.cumsum()] = True
    return is_break
