"""Making spaCy's tokens fit a model's words and entities. A token may be split, but is never merged with another."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.parts_of_speech import IDS as PARTS_OF_SPEECH
from spacy.tokens import Doc, Span, SpanGroup

Integers = NDArray[np.int64]

INSIDE, BEGINS = 1, 3
"""Two values of spaCy's ENT_IOB."""

_OF_TOKENS = ("TAG", "POS", "MORPH", "LEMMA", "NORM", "ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "ENT_ID", "SENT_START")
_OF_DOCS = ("cats", "sentiment", "user_hooks", "user_token_hooks", "user_span_hooks", "has_unknown_spaces")


def token_ranges(doc: Doc, parts: Sequence[Mapping[str, Any]]) -> list[tuple[int, int]]:
    """Return the first token of each part of the text, and the one after its last. Split tokens where a part needs it.

    Args:
        doc: Is changed in place.
        parts: Each has the offsets `start` and `end`, in characters.
    """
    if not parts:
        return []
    edges = np.array([(part["start"], part["end"]) for part in parts], np.int64)
    starts, ends = _offsets(doc)
    owners = (starts.searchsorted(edges, "right") - 1).clip(0)
    if len(cuts := np.unique(edges[(starts[owners] < edges) & (edges < ends[owners])])):
        _split(doc, cuts)
        starts, ends = _offsets(doc)
    firsts, stops = ends.searchsorted(edges[:, 0], "right"), starts.searchsorted(edges[:, 1])
    return list(zip(firsts.tolist(), stops.tolist(), strict=True))


def tag_attribute(tags: Sequence[str]) -> str:
    """Name the attribute of tokens that takes these word classes: `pos_` takes only universal parts of speech."""
    return "pos" if set(tags) <= PARTS_OF_SPEECH.keys() else "tag"


def _offsets(doc: Doc) -> tuple[Integers, Integers]:
    starts, lengths = doc.to_array(["IDX", "LENGTH"]).astype(np.int64).T
    return starts, starts + lengths


def _split(doc: Doc, cuts: Integers) -> None:
    """Split tokens at these offsets, and keep what earlier components have set.

    `Doc.retokenize` would walk the whole document for each token, leave the tags of other tokens on the pieces, and
    not move `doc.spans`. So the document is filled anew, once.
    """
    old_starts, old_ends = _offsets(doc)
    starts, ends = np.union1d(old_starts, cuts), np.union1d(old_ends, cuts)
    owners = old_starts.searchsorted(starts, "right") - 1  # the old token of each new one
    moved = np.append(starts.searchsorted(old_starts), len(starts))  # the first new token of each old one
    text, tensor, kept = doc.text, doc.tensor, {name: getattr(doc, name) for name in _OF_DOCS}
    words = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    columns = _inherited(doc, words, owners, moved)
    groups = [
        (key, group.name, group.attrs, [(span.start, span.end, span.label, span.kb_id, span.id) for span in group])
        for key, group in doc.spans.items()
    ]

    memory, spaces = doc.mem, (ends < np.append(starts[1:], len(text))).tolist()
    Doc.__init__(doc, doc.vocab, words, spaces, user_data=doc.user_data)
    doc.mem.own_pyref(memory)  # a `Token` that someone still holds points into it
    doc.from_array(list(columns), np.stack(list(columns.values()), 1).view(np.uint64))
    for name, value in kept.items():
        setattr(doc, name, value)
    doc.tensor = tensor[owners] if tensor is not None and len(tensor) >= len(old_starts) else tensor
    for key, name, attrs, places in groups:
        spans = [Span(doc, moved[a], moved[b], label, kb_id=kb_id, span_id=id_) for a, b, label, kb_id, id_ in places]
        doc.spans[key] = SpanGroup(doc, name=name, attrs=attrs, spans=spans)


def _inherited(doc: Doc, words: Sequence[str], owners: Integers, moved: Integers) -> dict[str, Integers]:
    """Give each piece its token's attributes. The first piece takes its place in the tree, and heads the others."""
    names, strings, places = [*_OF_TOKENS, "HEAD", "DEP"], doc.vocab.strings, np.arange(len(owners))
    columns = dict(zip(names, doc.to_array(names)[owners].view(np.int64).T, strict=True))
    is_later = places > moved[owners]
    for at in np.flatnonzero(np.diff(moved)[owners] > 1).tolist():
        columns["NORM"][at] = 0
        if columns["LEMMA"][at]:
            columns["LEMMA"].view(np.uint64)[at] = strings.add(words[at])
    columns["ENT_IOB"][is_later & (columns["ENT_IOB"] == BEGINS) & (columns["ENT_TYPE"] != 0)] = INSIDE
    columns["SENT_START"][is_later & (columns["SENT_START"] == 1)] = -1
    columns["HEAD"] = np.where(is_later, moved[owners], moved[owners + columns["HEAD"]]) - places
    columns["HEAD"][is_later & (columns["DEP"] == 0)] = 0
    columns["DEP"].view(np.uint64)[is_later & (columns["DEP"] != 0)] = strings.add("dep")
    return columns
