"""The entities that an input may bring along, for a model to find their relations."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.text.messages import abridged
from hf_reprlearn.text.schemes import Span
from hf_reprlearn.text.typography import Offsets

_TYPE_KEYS = ("entity_group", "type", "label", "entity")
_ADVICE = 'Write each entity as [start, end, type], or as {"start", "end", "type"}, with offsets in characters.'


def given_spans(entities: Any, text: str, types: Sequence[str]) -> list[Span]:
    """Check an input's entities. A model with a single type takes any, or none."""
    if isinstance(entities, str | Mapping) or not hasattr(entities, "__iter__"):
        raise UserError(f"The entities {entities!r:.60} are not a list. {_ADVICE}")
    spans = []
    for entity in entities:
        fields: list[Any] = list(entity) if isinstance(entity, list | tuple) and len(entity) in (2, 3) else []
        if isinstance(entity, Mapping):
            fields = [entity.get("start"), entity.get("end"), *(entity[key] for key in _TYPE_KEYS if key in entity)]
        start, end, name = [*fields, None, None, None][:3]
        if not (isinstance(start, Integral) and isinstance(end, Integral) and 0 <= int(start) < int(end) <= len(text)):
            raise UserError(f"{entity!r:.80} is no span of the text {text!r:.40}. {_ADVICE}")
        if len(types) > 1 and name not in types:
            found = "has no type" if name is None else "has a type that the model lacks"
            hint = suggestion(str(name), types)
            raise UserError(f"The entity {entity!r:.80} {found}. Choose from {abridged(types, 20)}.{hint}")
        spans.append(Span(int(start), int(end), types[0] if name is None else str(name)))
    return spans


def word_ranges(offsets: Sequence[Offsets], spans: Sequence[Span]) -> list[tuple[int, int]]:
    """Return the first and the last word that each span touches. For one that touches none, the last comes first."""
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    return [(bisect_right(ends, span.start), bisect_left(starts, span.end) - 1) for span in spans]
