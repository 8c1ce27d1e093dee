"""Dividing a text for a model that writes another from it, and putting together what the model writes."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.lines import LINE_BREAK, without_quoting
from hf_reprlearn.text.sentences import Splitter, sentence_offsets
from hf_reprlearn.text.typography import SOUTHEAST_ASIAN, UNSPACED_CHARACTER, Offsets

Fits = Callable[[str], bool]
"""Says whether a text is within a model's window."""

_GLANCE = 4000  # characters: so much of a long text is read to see that it is too long, or to find a sentence's end
_CLAUSE_END = re.compile(r"""[,;:.!?…)—–،؛]["'”’»)\]]*\s+|[，、；：。！？][”’」』）]*\s*""")
_SPACE = re.compile(r"\s+")
_WRAP = re.compile(rf"(?<!\s)\s*?{LINE_BREAK}\s*")
_LAYOUT = re.compile(rf"{LINE_BREAK}|[\t\S]")
_BULLET = re.compile(r"(?:(?:[-*+>]|#{1,6})\s+|[•‣◦▪●]\s*)*")
_SPACED_SENTENCES = re.compile(f"[{SOUTHEAST_ASIAN}\u0f00-\u0fff]")
_PUNCTUATION = "\"'“”‘’«»()[].,;:!?…"
_WIDE_PUNCTUATION = tuple("。！？，、；：｡」』）")


class Passages(NamedTuple):
    """A text as the `parts` that a model reads, of which there is at least one.

    `gaps` has what lies before, between and after them: white space, bullets and rules. It is None inside a sentence.
    """

    parts: list[str]
    gaps: list[str | None]

    def joined(self, written: Sequence[str]) -> str:
        """Put a text in each part's place. Line breaks and bullets stay, and spaces follow the script of `written`."""
        pieces, last = [self.gaps[0] or "", written[0]], written[0]
        for gap, text in zip(self.gaps[1:-1], written[1:], strict=True):
            is_kept = gap is not None and _LAYOUT.search(gap)
            pieces += [str(gap) if is_kept else _space_between(last, text, gap is not None), text]
            last = text if is_kept else text or last
        return "".join([*pieces, self.gaps[-1] or ""])

    def within(self, fits: Fits) -> "Passages":
        """Divide each part that is too long: after a sentence, or else a clause, a word or a character."""
        parts, gaps = list[str](), self.gaps[:1]
        for part, following in zip(self.parts, self.gaps[1:], strict=True):
            for piece, gap in _halved(part, following, fits):
                parts.append(piece)
                gaps.append(gap)
        return Passages(parts, gaps)


def passages_of(text: str, rule: str | Splitter) -> Passages:
    """Split a text by a rule of `sentence_offsets`. The lines of a wrapped part are joined, unless the rule is "none".

    Example:
        >>> passages_of("To do:\\n- Call Ann. Pay.", "sentences")
        Passages(parts=['To do:', 'Call Ann.', 'Pay.'], gaps=['', '\\n- ', ' ', ''])
    """
    text = text.strip()
    if rule == "none":
        return Passages([text], ["", ""])
    found = sentence_offsets(text, rule)
    spans = (list(_wording(text, found)) if len(found) > 1 else []) or [(0, len(text))]
    edges = [0, *(at for span in spans for at in span), len(text)]
    pieces = [text[start:end] for start, end in pairwise(edges)]
    return Passages([_WRAP.sub(_unwrapped, without_quoting(part)) for part in pieces[1::2]], list(pieces[::2]))


def beginning_of(text: str, fits: Fits) -> str:
    """Return as much of a text as fits, in whole words if it has spaces."""
    if fits(text):
        return text
    for ends in ([match.start() for match in _SPACE.finditer(text)], range(1, len(text))):
        count = bisect_left(ends, True, key=lambda end: not fits(text[:end]))
        if count and (isinstance(ends, range) or not UNSPACED_CHARACTER.match(text[ends[count - 1] :].lstrip())):
            return text[: ends[count - 1]].rstrip()
    raise _no_room(text)


def _wording(text: str, spans: Sequence[Offsets]) -> Iterator[Offsets]:
    """Leave out each span's bullet and white space, and the spans without a letter or a digit."""
    for start, end in spans:
        bullet = _BULLET.match(text, start, end)
        start = bullet.end() if bullet else start
        if any(map(str.isalnum, part := text[start:end].rstrip())):
            yield start, start + len(part)


def _unwrapped(wrap: re.Match[str]) -> str:
    around = wrap.string[wrap.start() - 1] + wrap.string[wrap.end()]
    return "" if all(map(UNSPACED_CHARACTER.match, around)) else " "


def _halved(text: str, following: str | None, fits: Fits) -> Iterator[tuple[str, str | None]]:
    """Yield pieces that fit, each with the gap after it."""
    if (len(text) <= _GLANCE or fits(text[:_GLANCE])) and fits(text):
        yield text, following
        return
    if len(text) < 2:
        raise _no_room(text)
    at, ends_sentence = _best_break(text)
    first = text[:at].rstrip()
    gap = text[len(first) : at]
    yield from _halved(first, gap if ends_sentence or _LAYOUT.search(gap) else None, fits)
    yield from _halved(text[at:].lstrip(), following, fits)


def _best_break(text: str) -> tuple[int, bool]:
    """Return the place of the best kind that is nearest to the middle, and whether it lies between sentences."""
    middle, margin = len(text) // 2, len(text) // 20  # a break at the very edge would gain nothing
    for first in dict.fromkeys((max(middle - _GLANCE // 2, 0), 0)):
        around = text[first : first + _GLANCE] if first else text
        if sentences := [first + start for start, _ in sentence_offsets(around)[1:]]:
            return min(sentences, key=lambda at: abs(at - middle)), True
    for pattern in (_CLAUSE_END, _SPACE):
        if places := [match.end() for match in pattern.finditer(text) if margin < match.end() < len(text) - margin]:
            return min(places, key=lambda at: abs(at - middle)), False
    letters = (at for at in range(middle, len(text)) if unicodedata.category(text[at]) not in ("Mn", "Mc", "Me", "Cf"))
    return next(letters, middle), False


def _space_between(first: str, second: str, ends_sentence: bool) -> str:
    """Chinese and Japanese take no space. Thai and its neighbours take one between sentences only."""
    if not first or not second or first.rstrip(_PUNCTUATION).endswith(_WIDE_PUNCTUATION):
        return ""
    around = first.rstrip(_PUNCTUATION)[-1:] + second.lstrip(_PUNCTUATION)[:1]
    is_unspaced = len(UNSPACED_CHARACTER.findall(around)) == 2 and not (
        ends_sentence and _SPACED_SENTENCES.search(around)
    )
    return "" if is_unspaced else " "


def _no_room(text: str) -> UserError:
    return UserError(f"The model's window has no room for even {text[:1]!r}. If there is a prefix, shorten it.")
