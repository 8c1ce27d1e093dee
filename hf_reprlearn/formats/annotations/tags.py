"""From a text and its character spans to words and their tags."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from hf_reprlearn.formats.annotations.offsets import OffsetResolver, RawSpan
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.text.schemes import Span, tags_from_spans
from hf_reprlearn.text.words import split_words

_LONE_MARK = re.compile(r"(?<=\s)[.,](?!\S)")  # French puts a space before the other marks
_ATTACHED_MARK = re.compile(r"(?<=\w\w\w)[.,](?!\S)|(?<=\w)[。，]")


def are_tokenised(texts: Iterable[str]) -> bool:
    """Say whether full stops and commas stand apart from their words, as they do in tokenised text."""
    counts = [(len(_LONE_MARK.findall(text)), len(_ATTACHED_MARK.findall(text))) for text in texts]
    return sum(lone for lone, _ in counts) > 4 * sum(attached for _, attached in counts)


def tagged_words(
    text: str, marks: Sequence[RawSpan], pattern: str, unit: str, place: str, repairs: Repairs
) -> tuple[list[str], list[str]]:
    """Return the words, which are the matches of `pattern` cut at every span's edges, and their BIO tags."""
    spans = _without_overlaps(text, list(_placed(text, marks, unit, place, repairs)), place, repairs)
    edges = sorted({edge for span in spans for edge in span[:2]})
    offsets: list[tuple[int, int]] = []
    for start, end in split_words(text, pattern).offsets:
        inner = edges[bisect_right(edges, start) : bisect_left(edges, end)]
        pieces = list(pairwise([start, *inner, end]))
        offsets += pieces
        if inner:
            repairs.add("split", place, f"{[text[slice(*piece)] for piece in pieces]!r:.80}")
    starts = [start for start, _ in offsets]
    of_words = (Span(bisect_left(starts, start), bisect_left(starts, end), label) for start, end, label in spans)
    return [text[start:end] for start, end in offsets], tags_from_spans(of_words, len(offsets), "bio")


def _placed(text: str, marks: Sequence[RawSpan], unit: str, place: str, repairs: Repairs) -> Iterator[Span]:
    resolver = OffsetResolver(text)
    unit = resolver.unit_of(marks, unit)
    for mark in marks:
        given = f"{mark.label!r:.40} at {mark.start}-{mark.end}"
        if mark.text:
            given += f", recorded as {mark.text!r:.60}"
        edges, repair = resolver.find(mark, unit)
        if edges is None:
            repairs.add("misplaced", place, given)
            continue
        content = text[slice(*edges)]
        if not (content.strip() and mark.label):
            repairs.add("blank", place, given)
            continue
        start = edges[1] - len(content.lstrip())
        span = Span(start, start + len(content.strip()), mark.label)
        change = f"{given} is now {_quoted(text, span)}"
        if repair:
            repairs.add(repair, place, change)
        if span[:2] != edges:
            repairs.add("trimmed", place, change)
        yield span


def _without_overlaps(text: str, spans: list[Span], place: str, repairs: Repairs) -> list[Span]:
    """Of overlapping spans keep the longest, then the first in the text, then the first in the file."""
    taken, kept = bytearray(len(text)), set[Span]()
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        if taken.find(1, span.start, span.end) >= 0:
            repairs.add(
                "repeated" if span in kept else "overlapping", place, f"{span.type!r:.40} {_quoted(text, span)}"
            )
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.add(span)
    return sorted(kept)


def _quoted(text: str, span: Span) -> str:
    return f"{text[span.start : min(span.end, span.start + 60)]!r} at {span.start}-{span.end}"
