"""Tag schemes: reading spans from tags, writing tags from spans, and which tag may follow which.

IOB1 opens a span with I-X, and uses B-X only right after another X. BIO opens every span with B-X. BIOES also closes
one with E-X, and gives a one-word span S-X. BILOU and BMES are BIOES under other letters. Untyped tags are
the letters alone, and IO tags are the types alone.
"""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

Scheme = Literal["bio", "bioes"]

OUTSIDE = "O"
UNKNOWN_TAG = "?"
"""Marks a word that nobody labelled."""
UNTYPED = "SPAN"
"""The type of spans whose tags are only the letters B, I and O."""
WORD = "WORD"
SEGMENTATION_LABELS = [f"{prefix}-{WORD}" for prefix in "BIES"]
"""The tags of characters in word segmentation, where every one lies in a span."""

_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
PREFIX_OF_OPENS_AND_CLOSES = {(True, False): "B", (False, False): "I", (False, True): "E", (True, True): "S"}


class Span(NamedTuple):
    """A typed range of words or characters, from `start` up to but not including `end`."""

    start: int
    end: int
    type: str


@functools.lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str]:
    """Return a tag's BIOES prefix and its type. Any tag that marks no span, "O" included, gives ("O", "")."""
    if len(tag) > 2 and tag[1] == "-" and tag[0] in _PREFIXES:
        return _PREFIXES[tag[0]], tag[2:]
    return OUTSIDE, ""


def scheme_of(tags: Iterable[str]) -> Scheme | None:
    """Name the scheme of a tag set (IOB1 counts as BIO), or return None for word classes such as parts of speech."""
    prefixes = {split_tag(tag)[0] for tag in set(tags) - {OUTSIDE, UNKNOWN_TAG}}
    if not prefixes or OUTSIDE in prefixes:
        return None
    return "bioes" if prefixes & {"E", "S"} else "bio"


def are_untyped(tags: Iterable[str]) -> bool:
    """Say whether a tag set is only the letters of a scheme, as B, I and O are."""
    letters = {tag.upper() for tag in tags} - {UNKNOWN_TAG}
    return letters <= {OUTSIDE, *_PREFIXES} and len(letters) > 1 and ("B" in letters or letters >= {"I", OUTSIDE})


def as_span_tags(tags: Collection[str]) -> dict[str, str]:
    """Map untyped tags and IO tags to span tags: "B" to "B-SPAN", or "PER" to "I-PER". Other tags stay."""
    is_untyped = are_untyped(tags)

    def spelt(tag: str) -> str:
        if tag in (OUTSIDE, UNKNOWN_TAG) or split_tag(tag)[1]:
            return tag
        if tag.upper() == OUTSIDE:
            return OUTSIDE
        return f"{tag.upper()}-{UNTYPED}" if is_untyped else f"I-{tag}"

    return {tag: spelt(tag) for tag in tags}


def span_tags(labels: Sequence[str], is_stock: bool) -> dict[str, str] | None:
    """Map each label to a tag of a scheme such as BIO, or return None for word classes.

    A stock tagger may have bare types beside "O", as in "PER PER O". Its neighbours of one type are then one span.
    """
    if scheme_of(labels) is None and not (is_stock and OUTSIDE in labels):
        return None
    return as_span_tags(labels)


def spans_from_tags(tags: Sequence[str]) -> list[Span]:
    """Read spans by conlleval's rules, which fit every scheme: a tag that cannot continue a span opens a new one."""
    spans = []
    start, open_type = 0, ""
    for position, tag in enumerate(tags):
        if tag == OUTSIDE and not open_type:  # as most words are
            continue
        prefix, tag_type = split_tag(tag)
        if open_type and (prefix not in "IE" or tag_type != open_type):
            spans.append(Span(start, position, open_type))
            open_type = ""
        if tag_type and not open_type:
            start, open_type = position, tag_type
        if prefix in "ES":
            spans.append(Span(start, position + 1, open_type))
            open_type = ""
    if open_type:
        spans.append(Span(start, len(tags), open_type))
    return spans


def span_links(tags: Sequence[str]) -> tuple[list[int], list[int]]:
    """Number the type that each tag leaves open, and the type that each can continue, for reading spans in arrays.

    A tag goes on with the span of the tag before it if its second number is the first number of that tag.
    """
    parts = list(map(split_tag, tags))
    numbers = {tag_type: number for number, (_, tag_type) in enumerate(parts)}
    return (
        [numbers[tag_type] if prefix in "BI" else -1 for prefix, tag_type in parts],
        [numbers[tag_type] if prefix in "IE" else -2 for prefix, tag_type in parts],
    )


def tags_from_spans(spans: Iterable[Span], length: int, scheme: Scheme) -> list[str]:
    """Write the tags of `length` words that hold these spans, which must not overlap."""
    tags = [OUTSIDE] * length
    for start, end, span_type in spans:
        tags[start:end] = [f"B-{span_type}"] + [f"I-{span_type}"] * (end - start - 1)
        if scheme == "bioes":
            tags[end - 1] = f"S-{span_type}" if end - start == 1 else f"E-{span_type}"
    return tags


def without_overlaps(spans: Collection[Span]) -> list[Span]:
    """Of overlapping spans keep the longest, then the first in the text, then the first given. Sort those."""
    taken, kept = bytearray(max((span.end for span in spans), default=0)), []
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        if taken.find(1, span.start, span.end) < 0:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept)


def word_ranges(offsets: Sequence[tuple[int, int]], spans: Iterable[Span]) -> list[tuple[int, int]]:
    """Return the first and the last word that each character span touches. If it touches none, last < first."""
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    return [(bisect_right(ends, span.start), bisect_left(starts, span.end) - 1) for span in spans]


def convert_tags(tags: Sequence[str], scheme: Scheme) -> list[str]:
    """Rewrite tags of any scheme as well-formed tags of `scheme`.

    Unknown tags stay unknown, and a span that touches one may go on into it: "? I-X" is left as it is.
    """
    converted = tags_from_spans(spans_from_tags(tags), len(tags), scheme)
    if UNKNOWN_TAG not in tags:
        return converted
    for position, tag in enumerate(tags):
        prefix, tag_type = split_tag(tag)
        if not tag_type:
            converted[position] = tag
            continue
        opens, closes = converted[position][0] in "BS", converted[position][0] in "ES"
        if position > 0 and tags[position - 1] == UNKNOWN_TAG:
            opens = prefix in "BS"
        if position + 1 < len(tags) and tags[position + 1] == UNKNOWN_TAG:
            closes = scheme == "bioes" and prefix in "ES"
        converted[position] = f"{PREFIX_OF_OPENS_AND_CLOSES[opens, closes]}-{tag_type}"
    return converted


def label_set(tags: Iterable[str]) -> list[str]:
    """List the labels that a tagger needs for a corpus.

    Args:
        tags: The corpus's tags, in any order and with repeats. The unknown tag "?" is ignored.

    Returns:
        For span tags, "O" and then every prefix of the scheme for each type. For word classes, the sorted classes.

    Examples:
        >>> hf_reprlearn.label_set(["O", "B-PER", "I-PER", "B-LOC"])
        ['O', 'B-LOC', 'I-LOC', 'B-PER', 'I-PER']
    """
    seen = set(tags) - {UNKNOWN_TAG}
    scheme = scheme_of(seen)
    if scheme is None:
        return sorted(seen)
    types = sorted({split_tag(tag)[1] for tag in seen - {OUTSIDE}})
    return [OUTSIDE] + [f"{prefix}-{name}" for name in types for prefix in ("BI" if scheme == "bio" else "BIES")]


def may_follow(previous: str, following: str, scheme: Scheme) -> bool:
    """Say whether one tag may follow another. Pass "O" for the start or the end of the sentence."""
    previous_prefix, previous_type = split_tag(previous)
    prefix, tag_type = split_tag(following)
    if prefix in "IE":
        return previous_prefix in "BI" and previous_type == tag_type
    return scheme == "bio" or previous_prefix not in "BI"


def continuations(labels: Sequence[str]) -> list[int]:
    """For each label, the index of the one that carries it over the rest of its word: I-X for B-X, else itself."""
    indices = {label: index for index, label in enumerate(labels)}
    return [
        indices.get(f"I-{label[2:]}", index) if label.startswith("B-") else index for index, label in enumerate(labels)
    ]
