"""Telling the line breaks that end something (a heading, a list item, a row) from those that only wrap a sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

LINE_BREAK = r"(?:\r\n|[\n\v\f\x85\u2028\u2029]|\r(?!\n))"
LIST_MARKER = r"(?:[-*+–—·]\s|[•‣◦▪●]|\(?(?:\d{1,2}(?:\.\d{1,2})*|[a-z]|[ivx]{2,4})[.)]\s)"

_PARAGRAPH_END = re.compile(  # an empty line, or a page or paragraph mark; `re` skips quickly to a leading class
    r"[\n\r\v\f\x85\u2028\u2029]"
    rf"(?:(?>(?:(?<=\r)\n)?)[^\S\n\r\v\f\x85\u2028\u2029]*{LINE_BREAK}|(?<=[\f\u2029]))\s*"
)
_LINE = re.compile(r"\S[^\n\r\v\f\x85\u2028\u2029]*")
_HEADING = re.compile(r"#{1,6}\s")
_MARKED = re.compile(LIST_MARKER)
_ITEM = re.compile(rf"{LIST_MARKER}|#{{1,6}}\s|[A-Z][\w-]{{0,20}}:\s")  # also a heading, and a field such as "To: "
_ROW = re.compile(r"\t|\S {3,}\S|\|")
_CELL = re.compile(r"\t[ \t]*")
_STOP = re.compile(r"""[.!?…]["'”’»)\]]*(?:\s|$)|[。！？؟۔।॥։።။។]""")
_QUOTING = re.compile(r">[ >]*+")
_QUOTING_A_LINE = re.compile(r"(?<=[\r\n])>[ >]*+(?=\S)")

_WIDE = 40  # in narrower text, short lines are more often items than wrapped prose
_WIDEST = 132  # nobody wraps lines that are longer
_FULL = 0.85  # of the width, since the lines of a printed page differ in their numbers of characters
_HALF_FULL = 0.4  # is enough for a line that begins or ends as only prose does
_NO_HEADING_STARTS = {"I", "We", "He", "She", "It", "They", "Yesterday", "Today", "On", "In", "Last"}
_NO_HEADING_ENDS = {"the", "a", "an", "of", "in", "at", "to", "by", "for", "from", "with", "and"}


class _Line(NamedTuple):
    """A line begins at `start`. Its `text` is without white space, and without the `depth` marks ">" of a reply."""

    start: int
    text: str
    depth: int
    is_indented: bool


def paragraph_starts(text: str) -> list[int]:
    """Return where the text goes on after each empty line."""
    return [match.end() for match in _PARAGRAPH_END.finditer(text)]


def line_starts(text: str) -> list[int]:
    """Return where each line but the first begins."""
    return [match.start() for match in _LINE.finditer(text)][1:]


def block_starts(text: str) -> Iterator[int]:
    """Yield where each later block begins: a paragraph, a line that does not continue the one before, or a cell."""
    for start, end in pairwise([0, *paragraph_starts(text), len(text)]):
        if start:
            yield start
        if text[start:end].rstrip().isprintable():
            continue
        lines = [_line(match) for match in _LINE.finditer(text, start, end)]
        last_stop = max((at for at, line in enumerate(lines) if _STOP.search(line.text)), default=-1)
        last_prose = max((at for at, line in enumerate(lines) if at == last_stop or _runs_on(line.text)), default=-1)
        for at, line in enumerate(lines):
            width = max(len(each.text) for each in lines[max(at - 2, 0) : at + 1])
            if at and not _is_wrapped(lines[at - 1], line, width, at <= last_prose, at <= last_stop):
                yield line.start
            if not line.depth:
                yield from (line.start + cell.end() for cell in _CELL.finditer(line.text))


def without_quoting(sentence: str) -> str:
    """Put spaces in place of the marks ">" before the later lines of a wrapped sentence."""
    return _QUOTING_A_LINE.sub(lambda marks: " " * len(marks[0]), sentence) if ">" in sentence else sentence


def _line(match: re.Match[str]) -> _Line:
    marks = found[0] if (found := _QUOTING.match(match[0])) else ""
    is_indented = match.string[match.start() - 1 : match.start()] in (" ", "\t")
    return _Line(match.start(), match[0][len(marks) :].rstrip(), marks.count(">"), is_indented)


def _runs_on(line: str) -> bool:
    return line[:1].islower() and line.count(" ") > 1 and not _ITEM.match(line)


def _is_wrapped(first: _Line, second: _Line, width: int, is_prose: bool, has_stop: bool) -> bool:
    """A line is wrapped if the next one runs on, or if the first word of that would hardly have fitted on it.

    Args:
        first: The line that ends.
        second: The next line.
        width: The length of the longest of these two and the line before.
        is_prose: Whether a later line of the paragraph has the end of a sentence, or begins in the middle of one.
        has_stop: Whether a later line has the end of a sentence.
    """
    line, following, words = first.text, second.text, first.text.split()
    if not (words and following.strip()) or first.depth != second.depth or _HEADING.match(line):
        return False
    if _ITEM.match(following) or _ROW.search(line) or (len(words) == 1 and len(line) < 12):
        return False
    if following[0].islower() and (has_stop or (len(words) > 2 and (is_prose or len(line) >= _WIDE))):
        return True
    if _MARKED.match(line) and second.is_indented and not first.is_indented and len(words) > 4:
        return True
    is_no_heading = len(words) > 2 and (words[0] in _NO_HEADING_STARTS or words[-1] in _NO_HEADING_ENDS)
    is_full = len(line) + 1 + min(len(following.split()[0]), 20) > (_HALF_FULL if is_no_heading else _FULL) * width
    has_small_word = any(word[0].isalpha() and not word[0].isupper() for word in words)
    return is_prose and is_full and width <= _WIDEST and (has_small_word or len(line) >= _WIDE)
