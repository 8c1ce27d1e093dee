"""Deciding how a file counts its offsets, and stopping where its spans show that it counts in another way."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.offsets import UNITS, WORDS, Counting, OffsetResolver, RawSpan
from hf_reprlearn.text.cuts import Cut, is_between_letters
from hf_reprlearn.text.typography import Offsets


class _Shape(Enum):
    WHOLE_WORDS = auto()
    WITHOUT_AFFIX = auto()  # as in "[Merkel]s" and "ב[ירושלים]"
    WRONG = auto()


@dataclass
class _Comparison:
    """Of the spans that a rival counting would move: their number, and how many look wrong as read and as moved."""

    spans: int = 0
    faults: int = 0
    rival_faults: int = 0
    example: str = ""

    @property
    def favours_rival(self) -> bool:
        """Whether over a few spans look wrong, and the rival has a tenth of the faults, or a third if most do."""
        times_fewer = 3 if self.faults > self.spans / 2 else 10
        return bool(self.example) and self.faults >= max(0.05 * self.spans, times_fewer * self.rival_faults)


class OffsetCheck:
    """Chooses a file's `counting`, and gathers the evidence against it.

    Only the user or the spans' recorded text changes the counting. The shapes of spans can only stop the reading.

    Args:
        usual: What the format is known to count.
        unit: The unit that the user named.
        is_inclusive: Whether ends are inclusive, if the user said.
        sample: Some of the file's texts, each with its spans.
    """

    def __init__(
        self,
        usual: Counting,
        unit: str | None,
        is_inclusive: bool | None,
        sample: Iterable[tuple[OffsetResolver, Sequence[RawSpan]]],
    ) -> None:
        units = [unit] if unit else dict.fromkeys([usual.unit, *UNITS])
        ends = [usual.is_inclusive, not usual.is_inclusive] if is_inclusive is None else [is_inclusive]
        fits = dict.fromkeys((Counting(name, end) for end in ends for name in units), 0)
        for resolver, marks in sample:
            for counting in fits:
                fits[counting] += sum(resolver.has_recorded_text(mark, counting) for mark in marks)
        self.counting = max(fits, key=fits.__getitem__)
        self._is_named = unit is not None
        self._rivals = {other: _Comparison() for other in fits if other != self.counting}
        self._counts, self._example = Counter[str](), ""

    def add(self, resolver: OffsetResolver, marks: Iterable[RawSpan], place: str) -> None:
        """Weigh the spans of one text."""
        text = resolver.text
        for mark in marks:
            edges = resolver.edges(mark, self.counting)
            if mark.text is not None:
                is_wrong = not resolver.places(mark, self.counting)[0]
            else:
                shape = _shape(text, edges)
                is_wrong = edges is None if self._is_named else shape is _Shape.WRONG
                self._compare(resolver, mark, edges, shape, place)
            self._counts.update(spans=1, wrong=is_wrong)
            if is_wrong and not self._example:
                recorded = "" if mark.text is None else f", but is recorded as {mark.text!r:.60}"
                self._example = f"{place}: the span {mark.start}-{mark.end} is {_quoted(text, edges)}{recorded}"

    def _compare(
        self, resolver: OffsetResolver, mark: RawSpan, edges: Offsets | None, shape: _Shape, place: str
    ) -> None:
        text = resolver.text
        for rival, comparison in self._rivals.items():
            if (moved := resolver.edges(mark, rival)) == edges:
                continue
            # Any small offsets give whole words if they count words, so that is no evidence against an affix.
            is_fault = shape is _Shape.WRONG or (shape is _Shape.WITHOUT_AFFIX and rival.unit != WORDS)
            last = (
                text[moved[1] - 1]
                if moved and moved[1] and rival.is_inclusive and not self.counting.is_inclusive
                else "a"
            )
            is_padded = unicodedata.category(last)[0] in "CPZ" and rival.unit != WORDS  # as in "Graz " and "Graz."
            is_rival_fault = is_padded or _shape(text, moved) is not _Shape.WHOLE_WORDS
            comparison.spans += 1
            comparison.faults += is_fault
            comparison.rival_faults += is_rival_fault
            if is_fault and not is_rival_fault and not comparison.example:
                comparison.example = (
                    f"{place}: the span {mark.start}-{mark.end} is {_quoted(text, edges)}, but would be "
                    f"{_quoted(text, moved)} with {self._flags(rival, rival)}"
                )

    def _flags(self, counting: Counting, rival: Counting) -> str:
        """Write the flags that choose `counting`, in those respects in which the rival differs from the file's."""
        flags = [f"--offset_unit {counting.unit}", f"--inclusive_ends {str(counting.is_inclusive).lower()}"]
        return " ".join(flag for flag, own, other in zip(flags, self.counting, rival, strict=True) if own != other)

    def finish(self) -> None:
        """Raise `UserError` if another counting fits far better, or if most spans look wrong."""
        better = {rival: found for rival, found in self._rivals.items() if found.favours_rival}
        if better:
            rival = max(better, key=lambda rival: better[rival].faults - better[rival].rival_faults)
            raise UserError(
                f"{better[rival].example}. {better[rival].faults} of the {better[rival].spans} spans that this moves "
                f"look wrong as they are. Pass that, or {self._flags(self.counting, rival)} if they are right."
            )
        if self._counts["wrong"] > max(1, self._counts["spans"] / 2):
            raise UserError(
                f"{self._example}. {self._counts['wrong']} of the {self._counts['spans']} spans cut words or miss "
                "their text. Check that offsets count from 0, and that the text has not changed since it was "
                f"annotated. --offset_unit says what they count ({', '.join(UNITS)}), and keeps spans that cut words."
            )


def _shape(text: str, edges: Offsets | None) -> _Shape:
    """Judge a span by its edges. Any word may have a suffix, but a prefix is usual only in scripts without capitals."""
    if edges is None or edges[0] == edges[1]:
        return _Shape.WRONG
    start, end = edges
    if any("\u1160" <= text[at : at + 1] <= "\u11ff" for at in edges):  # inside a decomposed syllable of Korean
        return _Shape.WRONG
    cuts_start, cuts_end = _cuts_word(text, start), _cuts_word(text, end)
    if cuts_start and (cuts_end or text[end - 1].isspace() or text[start].lower() != text[start].upper()):
        return _Shape.WRONG
    if cuts_end and text[start].isspace():
        return _Shape.WRONG
    return _Shape.WITHOUT_AFFIX if cuts_start or cuts_end else _Shape.WHOLE_WORDS


def _cuts_word(text: str, at: int) -> bool:
    """Say whether an edge divides a word. In scripts such as Chinese, Thai and Korean, no edge between letters does."""
    if not 0 < at < len(text) or text[at] == " " or text[at - 1] == " " or unicodedata.category(text[at]) == "Cf":
        return False
    is_east_asian = any(unicodedata.east_asian_width(character) in "WFH" for character in text[at - 1 : at + 1])
    return not is_east_asian and is_between_letters(Cut(text, at, True))


def _quoted(text: str, edges: Offsets | None) -> str:
    return "empty or outside the text" if edges is None else f"{text[slice(*edges)]!r:.60}"
