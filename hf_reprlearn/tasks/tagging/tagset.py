"""Checking a corpus's tags as a whole. One stray tag would turn span tags into word classes, scored by accuracy."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, spans_from_tags, split_tag

logger = logging.getLogger(__name__)

_SPAN_LIKE = re.compile(r"([BIMELSU])\s*[-_‐‑–—]\s*(\S.*)", re.IGNORECASE)
_OUTSIDE_LIKE = (OUTSIDE, "o", "0")


class TagSet:
    """Counts tags, and remembers where each was first seen."""

    def __init__(self, source: str, unit: str) -> None:
        self.source, self.unit = source, unit
        self.counts: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        self._openings: Counter[str] = Counter()
        self._first_unopened = (0, "")

    def add(self, sentence: Sentence) -> None:
        self.counts.update(sentence.tags)
        if len(self.counts) > len(self._first_lines):
            for tag, line in zip(sentence.tags, sentence.lines, strict=True):
                self._first_lines.setdefault(tag, line)
        for start, _, _ in spans_from_tags(sentence.tags):
            if start == 0 or sentence.tags[start - 1] != UNKNOWN_TAG:
                proper = split_tag(sentence.tags[start])[0] in "BS"
                if not proper and not self._openings["improper"]:
                    self._first_unopened = sentence.lines[start], sentence.tags[start]
                self._openings["proper" if proper else "improper"] += 1

    def warn_of_unopened_spans(self) -> None:
        """Warn if a minority of spans start with I-X, which suggests mistakes. In IOB1 most of them do."""
        if 0 < self._openings["improper"] <= self._openings["proper"]:
            logger.warning(
                "%s, %s %d: %r continues no span, so it opens one (%d in all). Check the tag and the line above it.",
                self.source,
                self.unit,
                *self._first_unopened,
                self._openings["improper"],
            )

    def place(self, tag: str) -> str:
        return f"{self.source}, {self.unit} {self._first_lines[tag]}"

    def spellings(self, allow_mixed: bool) -> dict[str, str]:
        """Map each tag to its proper spelling, and refuse those whose meaning is in doubt.

        `allow_mixed` lets word classes include a few that look like span tags.
        """
        spellings = {tag: tag for tag in self.counts}
        known = [tag for tag in self.counts if tag != UNKNOWN_TAG]
        span_like = [tag for tag in known if _SPAN_LIKE.fullmatch(tag)]
        mostly_spans = self._are_most([*span_like, *_OUTSIDE_LIKE])
        has_span_tag = any(tag.startswith(("B-", "I-")) for tag in span_like)
        if not (span_like and mostly_spans) and (allow_mixed or not has_span_tag):
            self._check_word_classes(known, suspicious=has_span_tag or mostly_spans)
            return spellings
        for tag in known:
            if match := _SPAN_LIKE.fullmatch(tag):
                spellings[tag] = f"{match[1].upper()}-{match[2]}"
            elif tag.upper() == OUTSIDE:
                spellings[tag] = OUTSIDE
            else:
                hint = " Did you mean the letter 'O'?" if tag == "0" else suggestion(tag, span_like)
                raise UserError(
                    f"{self.place(tag)}: {tag[:60]!r} is not a span tag, but others such as {span_like[0]!r} are. "
                    f"Write O, B-TYPE or I-TYPE, or {UNKNOWN_TAG!r} for an unlabelled word, and delete any title or "
                    f"comment.{hint}" + ("" if mostly_spans else " If these are word classes, pass --tag_scheme keep.")
                )
        self._check_types({tag: split_tag(spellings[tag])[1] for tag in span_like})
        for tag, spelling in spellings.items():
            if tag != spelling:
                logger.warning("%s: reading %r as %r (%d in all).", self.place(tag), tag, spelling, self.counts[tag])
        return spellings

    def _are_most(self, tags: list[str]) -> bool:
        return 2 * sum(self.counts[tag] for tag in tags) > self.counts.total() - self.counts[UNKNOWN_TAG]

    def _check_word_classes(self, tags: list[str], suspicious: bool) -> None:
        for tag in tags:
            if re.search(r"""(^["']|\s)(O|[BI]-\S+?)["']?$""", tag):
                raise UserError(
                    f"{self.place(tag)}: the tag {tag[:60]!r} has a span tag inside it. "
                    "Leave tags unquoted, and separate all columns of a line in the same way."
                )
        for tag, other in self._lookalikes({tag: tag for tag in tags}):  # some tag sets do tell "n" from "N"
            logger.warning("%s: %r and %r are read as different tags. Check the spelling.", self.place(tag), tag, other)
        if suspicious and tags != [OUTSIDE]:
            logger.warning(
                "%s: tags such as %s are read as word classes and scored by accuracy. Spans need O, B-TYPE and I-TYPE.",
                self.source,
                ", ".join(tags[:5]),
            )

    def _check_types(self, types: dict[str, str]) -> None:
        if pair := next(self._lookalikes(types), None):
            tag, other = pair
            raise UserError(
                f"{self.place(tag)}: the type of {tag!r} differs only in case, width or a final mark from that of "
                f"{other!r} ({self.unit} {self._first_lines[other]}). Spell it one way throughout."
            )

    def _lookalikes(self, names: dict[str, str]) -> Iterator[tuple[str, str]]:
        """Yield (tag, commoner tag) where their names differ only in case, width or a final punctuation mark."""
        commonest: dict[str, str] = {}
        for tag in sorted(names, key=lambda tag: -self.counts[tag]):
            plain = re.sub(r"(?<=\w)[.,;]$", "", unicodedata.normalize("NFKC", names[tag]).casefold())
            other = commonest.setdefault(plain, tag)
            if names[other] != names[tag]:
                yield tag, other
