"""Counting what was repaired or left out while an annotation tool's export was read."""

import logging
from collections import Counter

logger = logging.getLogger(__name__)

KINDS = {
    "cancelled": "Texts that were cancelled or rejected, and are left out",
    "unannotated": "Texts that have no annotation, and are left out",
    "incomplete": "Texts that lack the answers that would tell their classes, and are left out",
    "empty": "Texts that have no words, and are left out",
    "disagreed": "Texts with annotations that differ, of which the ground truth or else the latest is used",
    "trimmed": "Spans that had white space at an edge, and are trimmed",
    "recounted": "Spans that counted another unit than code points, and are recounted",
    "moved": "Spans that did not point at their recorded text, and are moved to its only place",
    "split": "Words that are split where a span starts or ends",
    "widened": "Spans that start or end inside a word in a rare way, and are learnt as the whole word",
    "repeated": "Spans that repeat another, and are dropped",
    "overlapping": "Spans that overlap a longer or an earlier one, and are scored but not learnt",
    "misplaced": "Spans that cannot be placed in their text, so that the words that they may mean are unknown",
    "unlabelled": "Spans that have no label or are in several pieces, so that their words are unknown",
    "blank": "Spans that have no word, and are dropped",
    "unused_relation": "Relations that are not learnt by a tagger",
    "loose_relation": "Relations that have an end that is no entity or was dropped, and are left out",
    "looped_relation": "Relations that lead from an entity to itself, and are left out",
    "repeated_relation": "Relations that repeat another, and are dropped",
    "unlabelled_relation": "Relations that have no label though others do, and are left out",
    "event": "Events and equivalences, which are no relations from one entity to another and are left out",
}
_ADVICE = {
    "overlapping": " A tagger must drop them; the recipe litbank/entities learns them.",
    "unused_relation": " The recipe conll04/relations learns them.",
}


class Repairs:
    """Counts repairs by their kind. With `is_listed`, each is also logged as it is made."""

    def __init__(self, is_listed: bool = False) -> None:
        self.is_listed = is_listed
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, place: str, detail: str = "") -> None:
        self.counts[kind] += 1
        self._first.setdefault(kind, place)
        if self.is_listed:
            logger.warning("%s: %s%s", place, kind, detail and f": {detail}")

    def report(self) -> None:
        for kind in filter(self.counts.get, KINDS):
            advice = _ADVICE.get(kind, "")
            logger.warning("%s: %d. The first is at %s.%s", KINDS[kind], self.counts[kind], self._first[kind], advice)
        if self.counts and not self.is_listed:
            logger.warning("--list_repairs shows each of these.")

    def record(self) -> dict[str, dict[str, int]]:
        """Return the counts as they are recorded in results.json."""
        return {"repairs": dict(self.counts)} if self.counts else {}
