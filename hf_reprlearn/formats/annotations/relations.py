"""The relations that a record lists, whose ends are given by position, by id or by offsets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.offsets import RawSpan
from hf_reprlearn.formats.annotations.placing import Relation
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.word_spans import flat_spans
from hf_reprlearn.formats.files import SURROGATE

RELATIONS = "relations"
UNTYPED_RELATION = "related"
"""The type of the relations of a file that labels none."""

_LABEL_KEYS = ("type", "label", "labels", "relation")
_ADVICE = 'Write a list of objects such as {"head": 0, "tail": 1, "type": "works_for"}, which count entities from 0.'


class RawRelation(NamedTuple):
    """A relation as a file has it. An end is a mark for each label of its span, and none if the file lacks the span."""

    head: Sequence[RawSpan]
    tail: Sequence[RawSpan]
    label: str


def relations_in(record: Mapping[str, Any]) -> Any:
    """Return what a record has under "relations", in any letter case."""
    return next((value for key, value in record.items() if key.lower() == RELATIONS), None)


def listed_relations(listed: Any, spans: Iterable[Any] = ()) -> list[Any]:
    """Join a record's `listed` relations and those that its spans have inside them, as our own predictions do."""

    def items(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value] if value else []

    inside = ((head, span.get(RELATIONS)) for head, span in enumerate(spans) if isinstance(span, dict))
    own = [each | {"head": head} if isinstance(each, dict) else each for head, value in inside for each in items(value)]
    return items(flat_spans(listed)) + own


def count_unused(relations: Iterable[Any], place: str, repairs: Repairs) -> None:
    """Count relations for a reader that takes none. They need not be well-formed."""
    for relation in relations:
        repairs.add("unused_relation", place, f"{relation!r:.100}")


class RelationParser:
    """Finds the ends of one record's relations.

    Args:
        spans: Its spans as the file lists them.
        marks: What each of those was parsed into.
        tokens: Its tokens, which Prodigy's relations may count.
    """

    def __init__(self, spans: Sequence[Any], marks: Sequence[Sequence[RawSpan]], tokens: Any) -> None:
        self._marks, self._tokens = marks, tokens if isinstance(tokens, list) else []
        self._by_id, self._by_offsets = defaultdict[str, list[RawSpan]](list), defaultdict[Any, list[RawSpan]](list)
        self._by_end = defaultdict[Any, list[RawSpan]](list)
        for span, own in zip(spans, marks, strict=True):
            if isinstance(span, dict) and span.get("id") is not None:
                self._by_id[str(span["id"])] += own
            self._by_offsets[own[0][:2]] += own
            self._by_end[own[0].end] += own

    def parse(self, relation: Any, place: str, repairs: Repairs) -> list[RawRelation]:
        """Return a relation once for each of its labels. One without any has the label ""."""
        if isinstance(relation, dict) and "members" in relation:
            repairs.add("event", place, f"{relation['members']!r:.100}")
            return []
        try:
            head, tail = self._ends(relation)
            names = relation[4] if isinstance(relation, list) else next(filter(None, _labels(relation)), "")
            labels = names if isinstance(names, list) else [names]
            if all(type(each) in (str, int) and not SURROGATE.search(str(each)) for each in labels):
                return [RawRelation(head, tail, str(label).strip()) for label in labels]
        except (LookupError, TypeError, ValueError, AttributeError):
            pass
        raise UserError(f"{place} has the relation {relation!r:.100}. {_ADVICE}")

    def _ends(self, relation: Any) -> list[Sequence[RawSpan]]:
        if isinstance(relation, list):  # DyGIE's
            return [self._by_offsets.get((int(start), int(end)), []) for start, end in (relation[:2], relation[2:4])]
        if relation.get("head_span") is not None:  # Prodigy's
            return [self._at_offsets(relation[key]) for key in ("head_span", "child_span")]
        if "child" in relation:
            return [self._at_token(relation[key]) for key in ("head", "child")]
        if "from_id" in relation:  # doccano's
            ends = relation["from_id"], relation["to_id"]
            return [self._by_id.get(str(end), []) if self._by_id else self._numbered(end) for end in ends]
        return [self._numbered(relation[key]) for key in ("head", "tail")]

    def _numbered(self, end: Any) -> Sequence[RawSpan]:
        """A number is a span's position, and a string is its id if the spans have ids."""
        if isinstance(end, str) and self._by_id:
            return self._by_id.get(end, [])
        if isinstance(end, bool) or not float(end).is_integer():
            raise ValueError(end)
        return self._marks[int(end)] if 0 <= int(end) < len(self._marks) else []

    def _at_offsets(self, span: Mapping[str, Any]) -> Sequence[RawSpan]:
        found, labels = (
            self._by_offsets.get((span["start"], span["end"]), []),
            span.get("labels") or [span.get("label")],
        )
        return [mark for mark in found if labels == [None] or mark.label in (str(each).strip() for each in labels)]

    def _at_token(self, index: int) -> Sequence[RawSpan]:
        """Prodigy names a span by its last token."""
        return self._by_end.get(self._tokens[index]["end"], []) if 0 <= index < len(self._tokens) else []


def _labels(relation: Mapping[str, Any]) -> Iterator[Any]:
    """Yield the value of each key that may hold the label. The label 0 is one, too."""
    return (str(value) if type(value) is int else value for value in map(relation.get, _LABEL_KEYS))


def placed_relations(
    relations: Iterable[RawRelation], indices: Mapping[RawSpan, int], has_labels: bool, place: str, repairs: Repairs
) -> list[Relation]:
    """Return the distinct relations between a text's spans. `indices` says which span each mark has become."""
    placed: dict[Relation, None] = {}
    for head, tail, label in relations:
        ends = (dict.fromkeys(indices[mark] for mark in end if mark in indices) for end in (head, tail))
        pairs = list(product(*ends))
        found = [Relation(one, other, label or UNTYPED_RELATION) for one, other in pairs if one != other]
        detail = f"{label!r:.40} from {_described(head)} to {_described(tail)}"
        if has_labels and not label:
            repairs.add("unlabelled_relation", place, detail)
        elif not found:
            repairs.add("looped_relation" if pairs else "loose_relation", place, detail)
        elif all(each in placed for each in found):
            repairs.add("repeated_relation", place, detail)
        else:
            placed.update(dict.fromkeys(found))
    return list(placed)


def _described(end: Sequence[RawSpan]) -> str:
    return f"{end[0].start}-{end[0].end}" if end else "no span"
