"""Checking a corpus's tags as a whole. One stray tag would turn span tags into word classes, scored by accuracy."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, are_untyped, as_span_tags, spans_from_tags, split_tag

logger = logging.getLogger(__name__)

_SPAN_LIKE = re.compile(r"([BIMELSU])\s*[-_‐‑–—]\s*(\S.*)", re.IGNORECASE)
_TYPE_FIRST = re.compile(r"(.+)[-_]([BIES])")
_OUTSIDE_LIKE = (OUTSIDE, "o", "0")


class TagSet:
    """Counts tags, and remembers where each was first seen."""

    def __init__(self, source: str, unit: str) -> None:
        self.source, self.unit = source, unit
        self.counts: Counter[str] = Counter()
        self._first_lines: dict[str, tuple[str, int]] = {}
        self._openings: Counter[str] = Counter()
        self._first_unopened = (source, 0, "")

    def add(self, sentence: Sentence) -> None:
        source = sentence.source or self.source
        self.counts.update(sentence.tags)
        if len(self.counts) > len(self._first_lines):
            for tag, line in zip(sentence.tags, sentence.lines, strict=True):
                self._first_lines.setdefault(tag, (source, line))
        for start, _, _ in spans_from_tags(sentence.tags):
            if start == 0 or sentence.tags[start - 1] != UNKNOWN_TAG:
                proper = split_tag(sentence.tags[start])[0] in "BS"
                if not proper and not self._openings["improper"]:
                    self._first_unopened = source, sentence.lines[start], sentence.tags[start]
                self._openings["proper" if proper else "improper"] += 1

    def warn_of_unopened_spans(self) -> None:
        """Warn if a minority of spans start with I-X, which suggests mistakes. In IOB1 most of them do."""
        if 0 < self._openings["improper"] <= self._openings["proper"]:
            logger.warning(
                "%s, %s %d: %r continues no span, so it opens one (%d in all). Check the tag and the line above it.",
                self._first_unopened[0],
                self.unit,
                *self._first_unopened[1:],
                self._openings["improper"],
            )

    def place(self, tag: str) -> str:
        source, line = self._first_lines[tag]
        return f"{source}, {self.unit} {line}"

    def spellings(self, tag_scheme: str) -> dict[str, str]:
        """Map each tag to its proper spelling, and refuse those whose meaning is in doubt.

        Under the `tag_scheme` "keep", word classes may include "O" and a few that look like span tags.
        """
        spellings = {tag: tag for tag in self.counts}
        known = [tag for tag in self.counts if tag != UNKNOWN_TAG]
        span_like = [tag for tag in known if _SPAN_LIKE.fullmatch(tag)]
        mostly_spans = self._are_most([*span_like, *_OUTSIDE_LIKE])
        has_span_tag = any(tag.startswith(("B-", "I-")) for tag in span_like)
        if not (span_like and mostly_spans) and (tag_scheme == "keep" or not has_span_tag):
            self._refuse_embedded_tags(known)
            if tag_scheme != "keep" and self._are_bare_spans(known, is_asked_for=tag_scheme != "auto"):
                return spellings | self._bare_spellings(known)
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

    def _are_bare_spans(self, tags: list[str], is_asked_for: bool) -> bool:
        """Say whether tags without a prefix mark spans. "O" is also a word class, but then not that of most words."""
        if not (types := [tag for tag in tags if tag.upper() != OUTSIDE]):
            return False
        if are_untyped(tags) or self._are_most([OUTSIDE, "o"]):
            return True
        if OUTSIDE in tags and not is_asked_for:
            raise UserError(
                f"{self.place(OUTSIDE)}: the tag 'O' may mean that a word is outside all spans, or be a word class "
                f"like {', '.join(map(repr, types[:3])):.100}. Pass --tag_scheme bio if neighbours with one tag are a "
                "span, or --tag_scheme keep if these are word classes."
            )
        return OUTSIDE in tags

    def _bare_spellings(self, tags: list[str]) -> dict[str, str]:
        """Spell untyped tags ("B"), IO tags ("PER") or tags with the type first ("PER-B") as span tags."""
        spellings = as_span_tags(tags)
        types = [tag for tag in tags if spellings[tag] != OUTSIDE]
        reverse = {tag: f"{match[2]}-{match[1]}" for tag in types if (match := _TYPE_FIRST.fullmatch(tag))}
        if {tag[0] for tag in reverse.values()} >= {"B", "I"} or len(reverse) == len(types):
            strays, spellings = [tag for tag in types if tag not in reverse], spellings | reverse
        elif {"B", "I"} <= set(tags):
            strays = [tag for tag in types if not are_untyped(["B", "I", tag])]
        else:
            strays = [tag for tag in types if tag == "0"]
        if strays:
            hint = " Did you mean the letter 'O'?" if strays[0] == "0" else ""
            raise UserError(
                f"{self.place(strays[0])}: {strays[0][:60]!r} is unlike the other tags, which mark spans. Correct it."
                f"{hint} If these are word classes, pass --tag_scheme keep."
            )
        self._check_types({tag: split_tag(spellings[tag])[1] for tag in types})
        logger.warning(
            "%s: tags such as %r are read as spans (%r) and scored by F1. For word classes, pass --tag_scheme keep.",
            self.source,
            types[0],
            spellings[types[0]],
        )
        return spellings

    def _refuse_embedded_tags(self, tags: list[str]) -> None:
        for tag in tags:
            if re.search(r"""(^["']|\s)(O|[BI]-\S+?)["']?$""", tag):
                raise UserError(
                    f"{self.place(tag)}: the tag {tag[:60]!r} has a span tag inside it. "
                    "Leave tags unquoted, and separate all columns of a line in the same way."
                )

    def _check_word_classes(self, tags: list[str], suspicious: bool) -> None:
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
                f"{other!r} ({self.place(other).removeprefix(self.source + ', ')}). Spell it one way throughout."
            )

    def _lookalikes(self, names: dict[str, str]) -> Iterator[tuple[str, str]]:
        """Yield (tag, commoner tag) where their names differ only in case, width or a final punctuation mark."""
        commonest: dict[str, str] = {}
        for tag in sorted(names, key=lambda tag: -self.counts[tag]):
            plain = re.sub(r"(?<=\w)[.,;]$", "", unicodedata.normalize("NFKC", names[tag]).casefold())
            other = commonest.setdefault(plain, tag)
            if names[other] != names[tag]:
                yield tag, other
