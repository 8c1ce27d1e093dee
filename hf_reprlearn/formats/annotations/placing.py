"""Placing the spans that a file lists in their text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_reprlearn.formats.annotations.offsets import WORDS, Counting, OffsetResolver, RawSpan
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.text.schemes import UNKNOWN_TAG, Span, without_overlaps
from hf_reprlearn.text.typography import Offsets, visible_text


class Relation(NamedTuple):
    """A typed link from one span of a text to another. `head` and `tail` are indices into the text's spans."""

    head: int
    tail: int
    type: str


class AnnotatedText(NamedTuple):
    """A text and its annotation.

    Attributes:
        text: The text.
        spans: Its distinct spans, in characters. They may overlap.
        number: The number of its line or row.
        unknown: The parts in which a word outside `spans` may be an entity all the same.
        sentences: If the file gave words instead of a text, the offsets of each sentence's words.
        relations: The distinct relations between its spans.
    """

    text: str
    spans: list[Span]
    number: int
    unknown: Sequence[Offsets] = ()
    sentences: Sequence[Sequence[Offsets]] = ()
    relations: Sequence[Relation] = ()


class Placed(NamedTuple):
    """A text's distinct `spans` and its `unknown` parts. `indices` maps each mark that became a span to that span."""

    spans: list[Span]
    unknown: list[Offsets]
    indices: dict[RawSpan, int]


def placed_spans(
    resolver: OffsetResolver, marks: Sequence[RawSpan], counting: Counting, place: str, repairs: Repairs
) -> Placed:
    """Place a text's marks. The spans are in the order of the file, and trimmed of white space."""
    spans: dict[Span, int] = {}
    unknown, indices = set(), {}
    for mark in marks:
        for span in _placed(resolver, mark, counting, place, repairs):
            if span.type == UNKNOWN_TAG:
                unknown.add((span.start, span.end))
                continue
            if span in spans:
                repairs.add("repeated", place, f"{span.type!r:.40} {_quoted(resolver.text, span)}")
            indices[mark] = spans.setdefault(span, len(spans))
    return Placed(list(spans), sorted(unknown), indices)


def count_overlaps(text: str, spans: Sequence[Span], place: str, repairs: Repairs) -> None:
    """Count the spans that one tag for each word cannot mark."""
    for span in sorted(set(spans).difference(without_overlaps(spans))):
        repairs.add("overlapping", place, f"{span.type!r:.40} {_quoted(text, span)}")


def _placed(
    resolver: OffsetResolver, mark: RawSpan, counting: Counting, place: str, repairs: Repairs
) -> Iterator[Span]:
    text, given = resolver.text, f"{mark.label!r:.40} at {mark.start}-{mark.end}"
    if mark.text:
        given += f", recorded as {mark.text!r:.60}"
    places, repair = resolver.places(mark, counting)
    if len(places) != 1:
        repairs.add("misplaced", place, given)
        yield from (Span(*each, UNKNOWN_TAG) for each in places or [_possible_part(resolver, mark, counting)])
        return
    edges = places[0]
    content = visible_text(text[slice(*edges)])
    if not content.text.strip():
        repairs.add("blank", place, given)
        return
    start, end = content.original(len(content.text) - len(content.text.lstrip()), len(content.text.rstrip()))
    span = Span(edges[0] + start, edges[0] + end, mark.label or UNKNOWN_TAG)
    change = f"{given} is now {_quoted(text, span)}"
    if span.type == UNKNOWN_TAG:
        repairs.add("unlabelled", place, given)
    elif repair == "moved" or (repair and counting.unit != WORDS and not counting.is_inclusive):
        repairs.add(repair, place, change)
    if span[:2] != edges:
        repairs.add("trimmed", place, change)
    yield span


def _possible_part(resolver: OffsetResolver, mark: RawSpan, counting: Counting) -> Offsets:
    """Return where a span that fits nowhere may be: after its start if only its end is too far, or else anywhere."""
    first = resolver.edges(mark._replace(end=mark.start), counting._replace(is_inclusive=True))
    return first[0] if first and mark.text is None and mark.start < mark.end else 0, len(resolver.text)


def _quoted(text: str, span: Span) -> str:
    return f"{text[span.start : min(span.end, span.start + 60)]!r} at {span.start}-{span.end}"
