"""Scores of entities that may nest or overlap, and of the relations between them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Set
from itertools import accumulate
from typing import Any, NamedTuple

from hf_reprlearn.metrics.tagging import precision_recall_f1, scores_by_type
from hf_reprlearn.text.schemes import Span
from hf_reprlearn.text.typography import Offsets


class Link(NamedTuple):
    """A relation, directed from the entity `head` to the entity `tail`."""

    head: Span
    tail: Span
    type: str


def entity_scores(texts: Iterable[tuple[Set[Span], Set[Span]]]) -> dict[str, Any]:
    """Score entities, which may nest or overlap. One is correct if its start, end and type all match.

    Args:
        texts: For each text, the set of gold spans and the set of predicted spans.

    Returns:
        `precision`, `recall` and `f1` over all spans, and those three with the `number` of gold spans in `per_type`.
        If some gold spans lie inside others, `inner_recall` is the share of these that were found, and
        `inner_entities` their number.
    """
    texts = list(texts)
    scores = _micro_scores(texts)
    if is_found := [span in found for gold, found in texts for span in inner_spans(gold)]:
        scores |= {"inner_recall": sum(is_found) / len(is_found), "inner_entities": len(is_found)}
    return scores


def relation_scores(texts: Iterable[tuple[Set[Link], Set[Link]]]) -> dict[str, Any]:
    """Score relations, both with and without requiring the right entity types.

    Args:
        texts: For each text, the set of gold relations and the set of predicted relations.

    Returns:
        The keys of `entity_scores`, but for the inner ones, with two prefixes. Under `relation_`, a relation is right
        when its type, its direction and the boundaries of both entities are. Under `strict_relation_`, the entities'
        types must be right too. `relation_macro_f1` is the mean F1 of the types that the gold relations have.

    The last is the official score of SemEval-2010 task 8 (Hendrickx et al. 2010), where "Other" is no relation. As
    there, a wrong direction lowers both the precision and the recall of its type, and a pair without an answer only
    the recall.
    """
    texts = list(texts)
    loose = _micro_scores((without_entity_types(gold), without_entity_types(found)) for gold, found in texts)
    of_types = [scores["f1"] for scores in loose["per_type"].values() if scores["number"]]
    return {
        **{f"relation_{name}": value for name, value in loose.items()},
        "relation_macro_f1": sum(of_types) / max(len(of_types), 1),
        **{f"strict_relation_{name}": value for name, value in _micro_scores(texts).items()},
    }


def without_entity_types(links: Iterable[Link]) -> set[Link]:
    return {Link(head._replace(type=""), tail._replace(type=""), name) for head, tail, name in links}


def inner_spans(spans: Collection[Span]) -> list[Span]:
    """Return those of distinct spans that lie within another. If the same words have two types, both count."""
    uses, inner, reach = Counter(span[:2] for span in spans), set(), -1
    for start, end in sorted(uses, key=lambda edges: (edges[0], -edges[1])):
        if end <= reach or uses[start, end] > 1:
            inner.add((start, end))
        reach = max(reach, end)
    return [span for span in spans if span[:2] in inner]


def judged_spans(found: Iterable[Span], gold: Iterable[Span], unknown: Collection[Offsets]) -> list[Span]:
    """Return the predicted spans of which a partial annotation can say whether they are right.

    A span that touches one of the `unknown` parts of the text, and no gold span, is left out.
    """
    if not unknown:
        return list(found)
    touches_unknown, touches_gold = _touching(unknown), _touching(span[:2] for span in gold)
    return [span for span in found if not touches_unknown(*span[:2]) or touches_gold(*span[:2])]


def _touching(parts: Iterable[Offsets]) -> Callable[[int, int], bool]:
    """Return a test of whether `start` to `end` shares a character with any of these parts."""
    ordered = sorted((start, end) for start, end in parts if start < end)
    reach = [0, *accumulate((end for _, end in ordered), max)]  # of the parts before each
    return lambda start, end: reach[bisect_left(ordered, (end,))] > start


def _micro_scores(texts: Iterable[tuple[Set[Any], Set[Any]]]) -> dict[str, Any]:
    correct, found, expected = Counter[str](), Counter[str](), Counter[str]()
    for gold, given in texts:
        for counts, items in ((correct, gold & given), (found, given), (expected, gold)):
            counts.update(item.type for item in items)
    scores = precision_recall_f1(correct.total(), found.total(), expected.total())
    return scores | {"per_type": scores_by_type(correct, found, expected)}
