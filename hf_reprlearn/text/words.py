"""Splitting raw text into words, by a regular expression that is saved with each tokenizer."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from hf_reprlearn.text.compiled_split import compiled_splitter
from hf_reprlearn.text.cuts import NO_CUTS, WordCuts, cut_points
from hf_reprlearn.text.typography import visible_text

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER = rf"[[\w&&[^{_UNSPACED}]]\x{{200C}}\x{{200D}}]"  # also digits, marks, and the joiners inside Persian words
_CLITIC = rf"(?i:['’](?:s|d|m|re|ve|ll))(?!{_LETTER})"
_NOT = rf"(?i:n['’]t)(?!{_LETTER})"
_ABBREVIATIONS = "Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|Sen|Rep|Gov|Inc|Corp|Co|Ltd|vs|Jan|Feb|Aug|Sept|Oct|Nov|Dec"


def _pattern(*abbreviations: str) -> str:
    rules = [
        r"""(?:https?://|www\.)[^\s<>"]*[\w/=#]""",  # a web address
        r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]+)+",  # an e-mail address
        rf"(?:[\p{{Lu}}\p{{Ll}}]\.){{2,8}}(?!{_LETTER})",  # U.S., e.g.
        *abbreviations,
        rf"{_LETTER}{{1,6}}(?={_NOT})|{_NOT}|{_CLITIC}",  # do n't, Ada 's
        rf"{_LETTER}+(?:(?:[-&]|(?!{_CLITIC})['’]|(?<=\d)[.,:/](?=\d)){_LETTER}+)*",  # word, well-known, O'Neil, 3.5
        r"\.{2,}|-{2,}",
        r"(?=\S)\X",  # anything else stands alone: a punctuation mark, an emoji, a Chinese character
    ]
    return "|".join(rules)


WORD_PATTERN = _pattern(r"\p{Lu}\.(?=\s\p{Lu})", rf"(?:{_ABBREVIATIONS})\.(?!\.|\s*\z)")  # J. Smith, Dr. Okafor
"""The conventions of the Penn Treebank and CoNLL-2003, in Oniguruma's syntax. Every match is a word."""

LOCAL_WORD_PATTERN = _pattern(rf"(?:{_ABBREVIATIONS})\.(?!\.)")
"""The same without the rules that look past a space, so that what stands between two spaces can be split once."""

SPACE_PATTERN = r"\S+"
CHARACTER_PATTERN = r"(?=\S)\X"

SPACES = "\t\n\v\f\r \x85\xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000"
"""White space as the patterns know it. Python also counts four control characters."""

_BETWEEN_SPACES = re.compile(f"[^{SPACES}]+")
_MANY_FLAGS = 200  # in characters, of which a flag has two
_FLAGS = re.compile(f"[\U0001f1e6-\U0001f1ff]{{{_MANY_FLAGS}}}")


class Words(NamedTuple):
    """A text's words, and the (start, end) character offsets of each."""

    words: list[str]
    offsets: list[tuple[int, int]]


@functools.lru_cache(maxsize=16)
def _splitter(pattern: str) -> Callable[[str], list[tuple[str, tuple[int, int]]]]:
    if pattern == SPACE_PATTERN:  # for which Python's engine is several times faster
        return lambda text: [(match[0], match.span()) for match in _BETWEEN_SPACES.finditer(text)]
    if not hasattr(Split, "pre_tokenize_str"):
        return compiled_splitter(pattern)
    return Split(Regex(pattern), behavior="removed", invert=True).pre_tokenize_str


def find_matches(text: str, pattern: str) -> Words:
    """Find the matches of a pattern in a text as it stands, invisible marks included."""
    matches, start = [], 0
    if len(text) > _MANY_FLAGS and not text.isascii():
        for flags in _FLAGS.finditer(text):  # Oniguruma counts a run of flags again for each one
            matches += [
                (word, (a + start, b + start)) for word, (a, b) in _splitter(pattern)(text[start : flags.end()])
            ]
            start = flags.end()
    rest = _splitter(pattern)(text[start:])
    matches = [*matches, *((word, (a + start, b + start)) for word, (a, b) in rest)] if start else rest
    return Words([word for word, _ in matches], [offsets for _, offsets in matches])


def split_words(text: str, pattern: str = WORD_PATTERN, cuts: WordCuts = NO_CUTS) -> Words:
    """Find the words of a text, as they are written. Invisible marks and the normal form do not change where they are.

    Args:
        text: Raw text.
        pattern: Matches each word.
        cuts: Where those words are split further.
    """
    shown = visible_text(text)
    found = find_matches(shown.text, pattern)
    if shown.text is text and not any(cuts):
        return found
    offsets = found.offsets
    if any(cuts):
        offsets = [
            (start + a, start + b) for word, (start, _) in zip(*found, strict=True) for a, b in _parts(word, cuts)
        ]
    if shown.places is not None:
        offsets = list(dict.fromkeys(shown.original(*each) for each in offsets))
    return Words([text[start:end] for start, end in offsets], offsets)


def _parts(word: str, cuts: WordCuts) -> Iterable[tuple[int, int]]:
    return pairwise(_remembered_points(word, cuts) if len(word) < 30 else cut_points(word, cuts))


_remembered_points = functools.lru_cache(maxsize=1 << 16)(cut_points)


def count_words(texts: Iterable[str | Sequence[str]], pattern: str = WORD_PATTERN) -> Counter[str]:
    """Count the words of raw texts, or of lists of words."""
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(split_words(text, pattern).words if isinstance(text, str) else text)
    return counts


def case_variants(word: str) -> tuple[str, str, str]:
    """Return what is tried for a word that has no vector: "PARIS" may be known as "paris", or else as "Paris"."""
    word = unicodedata.normalize("NFC", word)
    return word, word.lower(), word.capitalize()
