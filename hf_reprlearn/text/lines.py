"""Telling the line breaks that end something (a heading, a list item, a row) from those that only wrap a sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise

LINE_BREAK = r"(?:\r\n|[\n\v\f\x85\u2028\u2029]|\r(?!\n))"
LIST_MARKER = r"(?:[-*+–—·]\s|[•‣◦▪●]|\(?(?:\d{1,2}(?:\.\d{1,2})*|[a-z]|[ivx]{2,4})[.)]\s)"

_PARAGRAPH_END = re.compile(rf"(?:{LINE_BREAK}[^\S\n\r\v\f\x85\u2028\u2029]*{LINE_BREAK}|[\f\u2029])\s*")
_LINE = re.compile(r"\S[^\n\r\v\f\x85\u2028\u2029]*")
_ITEM = re.compile(rf"{LIST_MARKER}|#{{1,6}}\s|[A-Z][\w-]{{0,20}}:\s")  # also a heading, and a field such as "To: "
_ROW = re.compile(r"\t|\S {3,}\S|\|")
_STOP = re.compile(r"""[.!?…]["'”’»)\]]*(?:\s|$)|[。！？؟۔।॥։።။។]""")

_WIDE = 40  # in narrower text, short lines are more often items than wrapped prose
_WIDEST = 132  # nobody wraps lines that are longer
_FULL = 0.7  # of the width


def paragraph_starts(text: str) -> list[int]:
    """Return where the text goes on after each empty line."""
    return [match.end() for match in _PARAGRAPH_END.finditer(text)]


def line_starts(text: str) -> list[int]:
    """Return where each line but the first begins."""
    return [match.start() for match in _LINE.finditer(text)][1:]


def block_starts(text: str) -> Iterator[int]:
    """Yield where each paragraph but the first begins, and each line that does not continue the one before."""
    for start, end in pairwise([0, *paragraph_starts(text), len(text)]):
        if start:
            yield start
        found = list(_LINE.finditer(text, start, end))
        if len(found) < 2:
            continue
        lines = [match[0].rstrip() for match in found]
        width = max(map(len, lines))
        last_stop = max((at for at, line in enumerate(lines) if _STOP.search(line)), default=-1)
        last_prose = max((at for at, line in enumerate(lines) if at == last_stop or _runs_on(line)), default=-1)
        for at, (line, following) in enumerate(pairwise(lines)):
            if not _is_wrapped(line, following, width, at < last_prose, at < last_stop):
                yield found[at + 1].start()


def _runs_on(line: str) -> bool:
    return line[0].islower() and line.count(" ") > 1 and not _ITEM.match(line)


def _is_wrapped(line: str, following: str, width: int, is_prose: bool, has_stop: bool) -> bool:
    """A line is wrapped if the next one runs on, or if the first word of that would hardly have fitted on it.

    Args:
        line: The line that ends.
        following: The next line.
        width: The length of the paragraph's longest line.
        is_prose: Whether a later line of the paragraph has the end of a sentence, or begins in the middle of one.
        has_stop: Whether a later line has the end of a sentence.
    """
    words = line.split()
    if _ITEM.match(following) or _ROW.search(line) or (len(words) == 1 and len(line) < 12):
        return False
    if following[0].islower() and (has_stop or (len(words) > 2 and (is_prose or len(line) >= _WIDE))):
        return True
    is_full = len(line) + 1 + min(len(following.split()[0]), 20) > _FULL * width
    has_small_word = any(word[0].isalpha() and not word[0].isupper() for word in words)
    return is_prose and is_full and width <= _WIDEST and (has_small_word or len(line) >= _WIDE)
