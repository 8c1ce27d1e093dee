"""From the features of words to entities: the scores of `SpanScorer` in NumPy, and their decoding."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.span_choice import disjoint, uncrossed
from hf_reprlearn.runtime.calibration import sigmoid
from hf_reprlearn.runtime.word_features import Floats, Integers, leaky_relu

SETTINGS_FIELD = "extraction_settings"
"""The field of a model's config that has the settings of the head."""

FLAT, NESTED, ANY = OVERLAPS = ("flat", "nested", "any")
BUCKETS = (-1, 0, 1, 2, 3, 4, 7, 15, 31, 63)
"""Widths, and gaps between spans, are embedded by the first of these numbers that they do not exceed."""

_WORDS_AT_ONCE = 256


class Spans(NamedTuple):
    """Entities. Words are counted through all the sentences, and each field is `(entities,)`."""

    firsts: Integers
    lasts: Integers
    types: Integers
    scores: Floats

    def at(self, chosen: Any) -> "Spans":
        return Spans(*(column[chosen] for column in self))


NO_SPANS = Spans(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))


def check_overlap(overlap: str | None) -> None:
    if overlap not in (None, *OVERLAPS):
        raise UserError(f"--overlap {overlap!s:.40} is unknown. Choose from {', '.join(OVERLAPS)}.")


def span_logits(arrays: Mapping[str, Floats], features: Floats, width: int) -> Iterator[tuple[int, Floats]]:
    """Yield runs of words: the row of the first, and `(words, types, width)` for the spans that start at each."""
    weights = arrays["spans.biaffine.weight"]
    size, by_input = weights.shape[1] - 1, np.hstack(list(weights))  # (size + 1, types * (size + 1))
    bias = arrays["spans.widths"][:, np.searchsorted(BUCKETS, np.arange(width))]
    for at in range(0, len(features), _WORDS_AT_ONCE):
        starts = leaky_relu(features[at : at + _WORDS_AT_ONCE, :size])
        halves = (starts @ by_input[:-1] + by_input[-1]).reshape(len(starts), len(weights), -1)
        ends = np.ones((len(starts) + width - 1, size + 1), np.float32)
        known = features[at : at + len(ends), size : 2 * size]
        ends[: len(known), :-1] = leaky_relu(known)
        yield at, halves @ sliding_window_view(ends, width, 0) + bias


def likely_spans(
    arrays: Mapping[str, Floats], features: Floats, lengths: Integers, max_width: int, threshold: float
) -> Spans:
    """Return each span within a sentence, with each type whose probability is over the threshold."""
    width, found = min(max_width, int(lengths.max())), []
    words_left = lengths.cumsum().repeat(lengths) - np.arange(len(features))
    with np.errstate(divide="ignore"):
        least = np.log(threshold) - np.log1p(-threshold)
    for at, logits in span_logits(arrays, features, width):
        is_span = np.arange(width) < words_left[at : at + len(logits), None, None]
        firsts, types, more = place = np.nonzero((logits > least) & is_span)
        found.append((at + firsts, at + firsts + more, types, sigmoid(logits[place])))
    return Spans(*map(np.concatenate, zip(*found, strict=True)))


def decoded(spans: Spans, overlap: str) -> Spans:
    """Drop the spans that a better one rules out. Order the rest by their start, and then the longest first."""
    spans = spans.at(np.argsort(-spans.scores, kind="stable"))
    if overlap != ANY:
        places = zip(spans.firsts.tolist(), spans.lasts.tolist(), strict=True)
        spans = spans.at(list((disjoint if overlap == FLAT else uncrossed)(places, spans.lasts.max(initial=0) + 1)))
    return spans.at(np.lexsort((-spans.lasts, spans.firsts)))
