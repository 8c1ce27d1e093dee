"""Counting what was repaired or left out while an annotation tool's export was read."""

import logging
from collections import Counter

logger = logging.getLogger(__name__)

KINDS = {
    "cancelled": "texts were cancelled or rejected, and are left out",
    "unannotated": "texts have no annotation, and are left out",
    "incomplete": "texts lack the answers that would tell their classes, and are left out",
    "empty": "texts have no words, and are left out",
    "disagreed": "texts have annotations that differ, of which the ground truth or else the latest is used",
    "trimmed": "spans had white space at an edge, and are trimmed",
    "recounted": "spans counted another unit than code points, and are recounted",
    "moved": "spans did not point at their recorded text, and are moved to its only place",
    "split": "words are split where a span starts or ends",
    "widened": "spans start or end inside a word in a rare way, and are learnt as the whole word",
    "repeated": "spans repeat another, and are dropped",
    "overlapping": "spans overlap a longer or an earlier one, and are scored but not learnt",
    "misplaced": "spans cannot be placed in their text, and the words that they may mean are unknown",
    "unlabelled": "spans have no label or are in several pieces, and their words are unknown",
    "blank": "spans have no word, and are dropped",
    "unused_relation": "relations are not learnt by a tagger",
    "loose_relation": "relations have an end that is no entity or was dropped, and are left out",
    "looped_relation": "relations lead from an entity to itself, and are left out",
    "repeated_relation": "relations repeat another, and are dropped",
    "unlabelled_relation": "relations have no label though others do, and are left out",
    "event": "events and equivalences are no relations from one entity to another, and are left out",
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
            logger.warning("%d %s. The first is at %s.%s", self.counts[kind], KINDS[kind], self._first[kind], advice)
        if self.counts and not self.is_listed:
            logger.warning("--list_repairs shows each of these.")

    def record(self) -> dict[str, dict[str, int]]:
        """Return the counts as they are recorded in results.json."""
        return {"repairs": dict(self.counts)} if self.counts else {}
