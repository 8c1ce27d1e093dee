"""Finding the characters that a span's offsets mean, whichever unit a tool has counted in."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from hf_reprlearn.text.words import find_matches

Edges = tuple[int, int]

CODE_POINTS, UTF_16, GLYPHS = "code points", "UTF-16 units", "glyphs"
UNITS = (CODE_POINTS, UTF_16, GLYPHS)


class RawSpan(NamedTuple):
    """A span as a file has it. `text` is what the tool recorded as its content, if it did."""

    start: int
    end: int
    label: str
    text: str | None = None


class OffsetResolver:
    """Maps a tool's offsets to indices of one text. JavaScript counts an emoji twice, and some editors CR LF once."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._indices: dict[str, Callable[[int], int | None]] = {CODE_POINTS: self._within}
        if not text.isascii() or "\r\n" in text:
            starts = accumulate((1 + (character > "\uffff") for character in text), initial=0)
            self._indices[UTF_16] = {offset: index for index, offset in enumerate(starts)}.get
            ends = [0, *(end for _, end in find_matches(text, r"\X").offsets)]
            self._indices[GLYPHS] = dict(enumerate(ends)).get

    def _within(self, offset: int) -> int | None:
        return offset if 0 <= offset <= len(self.text) else None

    def edges(self, mark: RawSpan, unit: str) -> Edges | None:
        index = self._indices.get(unit, self._within)
        start, end = index(mark.start), index(mark.end)
        return None if start is None or end is None or start > end else (start, end)

    def fits(self, mark: RawSpan, unit: str) -> bool:
        """Say whether, counted in `unit`, a span covers its recorded text, or without that at least whole words."""
        if (edges := self.edges(mark, unit)) is None:
            return False
        content = self.text[slice(*edges)]
        if mark.text is not None:
            return _plain(content) == _plain(mark.text)
        return bool(content.strip()) and not any(map(self._cuts_word, edges))

    def _cuts_word(self, index: int) -> bool:
        return 0 < index < len(self.text) and self.text[index - 1 : index + 1].isalnum()

    def count_fits(self, marks: Iterable[RawSpan], unit: str) -> int:
        return sum(self.fits(mark, unit) for mark in marks)

    def unit_of(self, marks: Collection[RawSpan], usual: str) -> str:
        """Return the file's `usual` unit, unless more of this text's spans fit another.

        Glyphs are not tried, since in some scripts a span that ends inside a word would often fit them by chance.
        """
        return max((usual, CODE_POINTS, UTF_16), key=lambda unit: self.count_fits(marks, unit))

    def find(self, mark: RawSpan, unit: str) -> tuple[Edges | None, str | None]:
        """Return a span's (start, end), or None if that is uncertain, and the kind of repair that was needed."""
        if mark.text is None or self.fits(mark, unit):
            places = {self.edges(mark, unit)}
        else:
            places = {self.edges(mark, other) for other in UNITS if self.fits(mark, other)}
        if places:
            edges = places.pop() if len(places) == 1 else None
            return edges, "recounted" if edges != (mark.start, mark.end) else None
        content = str(mark.text).strip()
        if (start := self.text.find(content)) < 0 or start != self.text.rfind(content):
            return None, None
        return (start, start + len(content)), "moved"


def usual_unit(texts: Sequence[tuple[str, Sequence[RawSpan]]], expected: str) -> str:
    """Return the unit in which most spans of a file fit, and in a tie the one that its tool is known to use."""
    fits = dict.fromkeys((expected, *UNITS), 0)
    for text, marks in texts:
        resolver = OffsetResolver(text)
        for unit in fits:
            fits[unit] += resolver.count_fits(marks, unit)
    return max(fits, key=fits.__getitem__)


def _plain(content: str) -> list[str]:
    """Split a span's text into words for comparison. Label Studio writes a line break as a backslash and an n."""
    return content.replace("\\n", " ").split()
