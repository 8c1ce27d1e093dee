"""Finding the characters that a span's offsets mean, in each unit that tools count in."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from hf_reprlearn.text.typography import Offsets
from hf_reprlearn.text.words import find_matches

CODE_POINTS, UTF_16, UTF_16_CRLF, WORDS = "code-points", "utf-16", "utf-16-crlf", "words"
UNITS = (CODE_POINTS, UTF_16, "crlf", UTF_16_CRLF, "bytes", "glyphs", WORDS)
"""The values of `--offset_unit`. With "crlf", a carriage return and its line feed count as one."""


class Counting(NamedTuple):
    """How a file counts offsets: their `unit`, and whether `end` is a span's last unit instead of the next one."""

    unit: str = CODE_POINTS
    is_inclusive: bool = False


class RawSpan(NamedTuple):
    """A span as a file has it. `text` is what the tool recorded as its content, if it did."""

    start: int
    end: int
    label: str
    text: str | None = None


class OffsetResolver:
    """Maps offsets to indices of one text. Unless its `words` are given, they are what white space separates."""

    def __init__(self, text: str, words: Sequence[Offsets] | None = None) -> None:
        self.text, self._words = text, words
        self._is_plain = text.isascii() and "\r\n" not in text
        self._indices: dict[str, dict[int, int]] = {}

    def edges(self, mark: RawSpan, counting: Counting) -> Offsets | None:
        """Return a span's (start, end) in code points, or None if it is outside the text or divides a character."""
        unit, start, end = counting.unit, mark.start, mark.end + counting.is_inclusive
        if not 0 <= start <= end:
            return None
        if unit == WORDS:
            if self._words is None:
                self._words = [word.span() for word in re.finditer(r"\S+", self.text)]
            return (self._words[start][0], self._words[end - 1][1]) if start < end <= len(self._words) else None
        if unit == CODE_POINTS or self._is_plain:
            return (start, end) if end <= len(self.text) else None
        if unit not in self._indices:
            self._indices[unit] = {offset: index for index, offset in self._offsets(unit)}
        index = self._indices[unit]
        return (index[start], index[end]) if start in index and end in index else None

    def _offsets(self, unit: str) -> Iterable[tuple[int, int]]:
        """Pair indices of the text with their offsets in `unit`."""
        if unit == "glyphs":
            return ((end, at) for at, (_, end) in enumerate([(0, 0), *find_matches(self.text, r"\X").offsets]))
        if unit == "bytes":
            sizes = [len(character.encode()) for character in self.text]
        else:
            sizes = [1 + (character > "\uffff") for character in self.text] if UTF_16 in unit else [1] * len(self.text)
        for line_end in re.finditer("\r\n", self.text) if "crlf" in unit else ():
            sizes[line_end.end() - 1] = 0
        return enumerate(accumulate(sizes, initial=0))

    def has_recorded_text(self, mark: RawSpan, counting: Counting) -> bool:
        """Say whether a span, counted in this way, covers the text that was recorded for it."""
        if mark.text is None or (edges := self.edges(mark, counting)) is None:
            return False
        return _plain(self.text[slice(*edges)]) == _plain(mark.text)

    def places(self, mark: RawSpan, counting: Counting) -> tuple[list[Offsets], str | None]:
        """Return each place where a span may be, and the kind of repair if there is just one."""
        if mark.text is None or self.has_recorded_text(mark, counting):
            found = [self.edges(mark, counting)]
        else:
            others = (counting._replace(unit=unit) for unit in UNITS)
            found = [self.edges(mark, other) for other in others if self.has_recorded_text(mark, other)]
        if found:
            places = sorted(set(filter(None, found)))
            return places, None if places == [mark[:2]] else "recounted"
        content = r"\s+".join(map(re.escape, str(mark.text).replace("\\n", " ").split()))
        return [match.span() for match in re.finditer(content, self.text)] if content else [], "moved"


def _plain(content: str) -> str:
    """Drop case and white space for comparison. Label Studio writes a line break as a backslash and an n."""
    return "".join(unicodedata.normalize("NFC", content).replace("\\n", " ").casefold().split())
