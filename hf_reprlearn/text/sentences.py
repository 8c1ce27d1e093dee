"""Splitting a text into sentences, by rules that know the stops of the major scripts."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.text.lines import LIST_MARKER, block_starts, line_starts, paragraph_starts
from hf_reprlearn.text.typography import Offsets, visible_text

Splitter = Callable[[str], Iterable[Any]]
"""A user's own rule. It returns a text's sentences, as strings or as (start, end) offsets."""

OTHER_STOPS = "。！？｡؟۔।॥։።፧။។៕།"
"""Those of Chinese and Japanese, Arabic and Urdu, India, Armenian, Ethiopic, Myanmar, Khmer and Tibetan."""

_QUOTES = "\"'“”‘’„‚«»‹›"
_CLOSING = rf"[{_QUOTES})\]}}*_]"
_BULLETS = "•‣◦▪●"
_STOPS = re.compile(rf"[.!?…．{OTHER_STOPS}{_BULLETS}][.!?…{OTHER_STOPS}]*")
# Groups are atomic, not possessive: `(?:...)*+` matches wrongly on Python 3.11.2, which Debian 12 has.
_AFTER_LATIN_STOP = re.compile(  # a French closing quote and a smiley follow a space, and stay with their sentence
    rf"(?>(?:{_CLOSING}|\s[»”](?=\s)|\s[:;]-?[()DP](?!\w))*)(?:\s++|(?<=[!?])(?=[\u3040-\u9fff]))(?=\S)"
)
_AFTER_OTHER_STOP = re.compile(r"""(?>(?:[”’»」』）》】)\]]|["'](?!\w))*)\s*+(?=\S)""")
_NEXT_WORD = re.compile(rf"[{_QUOTES}(\[{{¿¡*_\s]{{0,5}}(\w+\.?|.)")
_MARKER_ALONE = re.compile(rf"\s{{0,8}}{LIST_MARKER}\s*")
_INITIALS = re.compile(r"(?:[^\W\d]{1,2}\.-?)*[^\W\d]|(?:[^\W\d]\.)+[^\W\d]{2}")  # J, U.S, Ph.D, J.-P
_SYLLABLE = re.compile("[\u1100-\u11ff\u3040-\ud7a3]")  # of Chinese, Japanese or Korean, which is a word and no initial
_THAI_OR_LAO = re.compile("[\u0e01-\u0e4e\u0e81-\u0ecd]")  # whose full stop only abbreviates


def _listed(words: str) -> set[str]:
    return set(words.split())


_BEFORE_A_NAME = _listed(
    """mr mrs ms mx dr drs prof st ste mt ft gen sen rep gov lt col capt sgt maj adm rev hon pres fr messrs vs v cf e.g
    i.e hr frau dipl ing bzw vgl ca sog z.b mme mlle mm sr sra srta dra dña av avda sig dott ул им проф акад тов св пос
    डॉ प्रो श्री ए बी सी डी ई एफ जी एच जे के एल एम एन ओ पी क्यू आर एस टी यू वी डब्ल्यू एक्स वाई ज़ेड"""
)
_ABBREVIATIONS = _listed(
    """inc corp co ltd plc llc bros jr esq dept univ assn ave blvd rd etc al approx est ext tel fig eq vol pp nos nr ch
    sec jan feb apr jun jul aug sep sept oct nov dec mon tue tues thu thur thurs fri calif fla conn mich minn ariz colo
    okla tenn str usw ggf evtl inkl mio mrd abs гг др руб тыс млн млрд стр"""
)
_BEFORE_A_NUMBER = {"no", "art", "mar", "sat", "sun", "wed"}  # elsewhere these are words
_BEFORE_AN_ORDINAL = _listed("am im vom zum zur beim der die das den dem des bis ab seit")  # "am 3. Oktober"
_OPENERS = _listed(
    """The A An I He She It We They You This That These Those There Here His Her Its Our Their My But And However If In
    On At As For When While What Why How So Then Now Yet After Please Thanks Mr. Mrs. Ms. Der Die Das Er Sie Es Le La
    Les Il Elle El Los"""
)


def _sentence_starts(text: str) -> Iterator[int]:
    """Yield where each sentence but the first begins. A heading, a list item and a table's row count as sentences."""
    for start, end in pairwise([0, *(() if text.isprintable() else block_starts(text)), len(text)]):
        if start:
            yield start
        for stop in _STOPS.finditer(text, start, end):
            if (following := _next_sentence(text, start, end, stop)) is not None:
                yield (start := following)


def _next_sentence(text: str, start: int, end: int, stop: re.Match[str]) -> int | None:
    """If a stop ends the sentence that began at `start`, return where the next one begins, which is before `end`."""
    marks, at = stop[0], stop.start()
    if marks[0] in _BULLETS:
        return at if at > start and text[at - 1].isspace() else None
    if marks[0] == "．" and not _SYLLABLE.match(text[at - 1 : at]):  # as in a number
        return None
    is_latin = not marks.strip(".!?…")
    if not (gap := (_AFTER_LATIN_STOP if is_latin else _AFTER_OTHER_STOP).match(text, stop.end(), end)):
        return None
    following = found[1] if (found := _NEXT_WORD.match(text, gap.end())) else "."
    if following[0] in ",;:.!?…，、" or (gap[0].endswith(("」", "』")) and following[0] in "とっ"):  # which quotes
        return None
    if not is_latin:
        return gap.end()
    previous, word = ["", *text[max(start, at - 30) : at + 1].rsplit(None, 2)][-2:]
    word = word[:-1].lstrip(f"{_QUOTES}([")
    if marks == "." and (_MARKER_ALONE.fullmatch(text, start, gap.end()) or _goes_on(previous, word, following)):
        return None
    if following[0].islower():  # careless writing, unless a quotation, a name such as Yahoo! or a short form has ended
        is_bare = not gap[0].strip() and not marks.endswith(("…", ".."))
        return gap.end() if is_bare and ((word.islower() and len(word) > 3) or text[start].islower()) else None
    return gap.end()


def _goes_on(previous: str, word: str, following: str) -> bool:
    """Say whether the full stop after a word marks an abbreviation or an ordinal, and ends no sentence."""
    if (small := word.lower()) in _BEFORE_A_NAME or _THAI_OR_LAO.match(word[-1:]):
        return True
    if small in _ABBREVIATIONS or (_INITIALS.fullmatch(word) and not _SYLLABLE.match(word)):
        return following not in _OPENERS and (len(following) < 3 or following[:-1] not in _OPENERS)
    is_ordinal = word.isdecimal() and len(word) < 3 and previous.lower() in _BEFORE_AN_ORDINAL
    return is_ordinal or (small in _BEFORE_A_NUMBER and following[0].isdecimal())


SPLIT_RULES: dict[str, Callable[[str], Iterable[int]]] = {
    "sentences": _sentence_starts,
    "blocks": block_starts,
    "lines": line_starts,
    "paragraphs": paragraph_starts,
    "none": lambda text: (),
}
"""What a text can be split into."""


def check_split_rule(rule: object) -> None:
    if not (rule is None or callable(rule) or (isinstance(rule, str) and rule in SPLIT_RULES)):
        hint = suggestion(str(rule), SPLIT_RULES)
        raise UserError(f"split_into={rule!r:.60} is not one of {', '.join(SPLIT_RULES)}, nor a function.{hint}")


def sentence_offsets(text: str, rule: str | Splitter = "sentences") -> list[Offsets]:
    """Split a text into sentences or other parts, and return their character offsets.

    Args:
        text: The text.
        rule: The name of one of the `SPLIT_RULES`, or a function that splits a text.

    Returns:
        The (start, end) of each part. The parts cover the text, and each includes the white space that follows it.

    Example:
        >>> sentence_offsets("Dr. Okafor left. It rained.")
        [(0, 17), (17, 27)]
    """
    if callable(rule):
        starts = sorted(set(_own_starts(text, rule)))
    else:
        shown, places = (text, None) if text.isascii() else visible_text(text)
        starts = list(SPLIT_RULES[rule](shown))
        if places is not None:
            starts = [places[at][0] for at in starts if at < len(shown)]
    if not starts:
        return [(0, len(text))]
    first = len(text) - len(text.lstrip())
    return list(pairwise([0, *dict.fromkeys(at for at in starts if first < at < len(text)), len(text)]))


def _own_starts(text: str, rule: Splitter) -> Iterator[int]:
    end = 0
    for part in rule(text):
        if isinstance(part, str) and (start := text.find(part.strip(), end)) >= 0:
            end = start + len(part.strip())
        elif isinstance(part, tuple | list) and len(part) == 2 and 0 <= part[0] <= part[1] <= len(text):
            start, end = part
        else:
            raise UserError(
                f"The function in split_into returned {part!r:.60}. It must return the sentences in order and exactly "
                "as the text has them, or the (start, end) of each."
            )
        yield start
