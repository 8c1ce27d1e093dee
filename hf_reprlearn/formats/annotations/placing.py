"""Placing the spans that a file lists in their text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_reprlearn.formats.annotations.offsets import OffsetResolver, RawSpan
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.text.schemes import Span, without_overlaps
from hf_reprlearn.text.typography import visible_text


class AnnotatedText(NamedTuple):
    """A text, its distinct `spans` in characters, which may overlap, and the `number` of its line or row."""

    text: str
    spans: list[Span]
    number: int


def placed_spans(text: str, marks: Sequence[RawSpan], unit: str, place: str, repairs: Repairs) -> list[Span]:
    """Return the distinct spans that can be placed, in the order of the file, without white space at their edges."""
    spans: dict[Span, None] = {}
    for span in _placed(text, marks, unit, place, repairs):
        if span in spans:
            repairs.add("repeated", place, f"{span.type!r:.40} {_quoted(text, span)}")
        spans[span] = None
    for span in sorted(spans.keys() - without_overlaps(spans)):
        repairs.add("overlapping", place, f"{span.type!r:.40} {_quoted(text, span)}")
    return list(spans)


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
        content = visible_text(text[slice(*edges)])
        if not (content.text.strip() and mark.label):
            repairs.add("blank", place, given)
            continue
        start, end = content.original(len(content.text) - len(content.text.lstrip()), len(content.text.rstrip()))
        span = Span(edges[0] + start, edges[0] + end, mark.label)
        change = f"{given} is now {_quoted(text, span)}"
        if repair:
            repairs.add(repair, place, change)
        if span[:2] != edges:
            repairs.add("trimmed", place, change)
        yield span


def _quoted(text: str, span: Span) -> str:
    return f"{text[span.start : min(span.end, span.start + 60)]!r} at {span.start}-{span.end}"
