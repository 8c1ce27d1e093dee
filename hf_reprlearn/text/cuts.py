"""Splitting words more finely, so that a tagger can mark a part of one: "l'Europe", "Müller-Stiftung", "서울에서"."""

import functools
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Self

from hf_reprlearn.text.typography import Offsets, plain_spelling, visible_text

UNSPACED_SCRIPTS = frozenset({"THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"})
"""Scripts without spaces between words. Chinese and Japanese are split into characters by the pattern of words."""

_BY_CHARACTER = UNSPACED_SCRIPTS | {"HANGUL"}  # a Korean character is a syllable, and particles come in long chains
_LONGEST_AFFIX = 12
_RARE_AFFIX, _COMMON_AFFIX, _MOST_LEFT = 0.002, 0.02, 0.05  # as shares of all spans


class Cut(NamedTuple):
    """A place inside a word where a span starts, or else ends."""

    word: str
    at: int
    is_start: bool


class WordCuts(NamedTuple):
    """Where words are cut, after the pattern has found them.

    Attributes:
        marks: Punctuation that becomes a word of its own, such as "-".
        scripts: Those that are split into characters, by the first word of their Unicode names, such as "THAI".
        changes: "digit" cuts between a letter and a digit, and "case" between a small letter and a capital.
        prefixes: Cut off every word that starts with one.
        suffixes: Cut off every word that ends with one.
        name_suffixes: Likewise, but only if the word starts with a capital.
    """

    marks: frozenset[str] = frozenset()
    scripts: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()
    prefixes: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()
    name_suffixes: frozenset[str] = frozenset()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Iterable[str]] | None) -> Self:
        return cls(**{name: frozenset(values) for name, values in (settings or {}).items()})

    def settings(self) -> dict[str, list[str]]:
        """Return the cuts as a tokenizer saves them."""
        return {name: sorted(values) for name, values in self._asdict().items() if values}

    @property
    def has_affixes(self) -> bool:
        """Whether the cuts list parts of the words that they were learnt from."""
        return bool(self.prefixes or self.suffixes or self.name_suffixes)

    def union(self, other: "WordCuts") -> "WordCuts":
        return WordCuts(*map(frozenset.union, self, other))


NO_CUTS = WordCuts()


@functools.lru_cache(maxsize=1 << 14)
def _kind(character: str) -> tuple[str, str]:
    """Return a character's script, or "digit", "mark" or "accent", and its plain spelling."""
    category, plain = unicodedata.category(character), plain_spelling(character)
    if category[0] == "M" or category == "Cf" or character in "ำຳ":  # Unicode counts these two vowels as letters
        return "accent", plain
    if character.isalpha() and plain != "'":
        return unicodedata.name(plain[0], "UNNAMED").split()[0], plain
    return "digit" if character.isalnum() and plain != "'" else "mark", plain


def _rules_between(word: str, at: int) -> list[tuple[str, str]]:
    """List the (field, value) of `WordCuts` that would cut here, other than affixes. The narrowest comes first."""
    if _kind(word[at])[0] == "accent":
        return []
    base = at - 1
    while base and _kind(word[base])[0] == "accent":
        base -= 1
    sides = [_kind(word[base]), _kind(word[at])]
    kinds = [kind for kind, _ in sides]
    if kinds[0] == "mark" and sides[0] == sides[1]:  # cutting at "-" leaves "--" whole, as it does "—"
        return [("marks", 2 * sides[0][1])]
    rules = [("marks", plain) for kind, plain in sides if kind == "mark"]
    if "mark" not in kinds and kinds.count("digit") == 1:
        rules.append(("changes", "digit"))
    if word[base].islower() and word[at].isupper():
        rules.append(("changes", "case"))
    scripts = [("scripts", kind) for kind in kinds if kind not in ("digit", "mark", "accent")]
    return sorted(rules + scripts, key=lambda rule: rule[1] not in _BY_CHARACTER)


def cut_points(word: str, cuts: WordCuts) -> list[int]:
    """Return where a word is cut, from 0 to its length."""
    edges = [0, len(word)]
    edges[1:1] = (
        at
        for at in range(1, len(word))
        if any(value in getattr(cuts, name) for name, value in _rules_between(word, at))
    )
    points = set(edges)
    for start, end in pairwise(edges):
        suffixes = cuts.suffixes | cuts.name_suffixes if word[start].isupper() else cuts.suffixes
        for size in range(1, min(end - start - 1, _LONGEST_AFFIX + 1)):  # a stem has two characters or more
            if word[start : start + size] in cuts.prefixes:
                points.add(start + size)
            if word[end - size : end] in suffixes:
                points.add(end - size)
    return sorted(points)


def edges_inside(words: Sequence[Offsets], spans: Iterable[Sequence[Any]]) -> Iterator[tuple[Offsets, int, bool]]:
    """Yield each start or end of a span that lies inside a word: the word, the edge, and whether it is a start."""
    for span in spans:
        for edge in span[:2]:
            if (index := bisect_left(words, (edge,)) - 1) >= 0 and edge < words[index][1]:
                yield words[index], edge, edge == span[0]


def needed_cuts(text: str, words: Sequence[Offsets], spans: Iterable[Sequence[Any]]) -> Iterator[Cut]:
    """Yield the cuts that these spans of a text need, given the offsets of its words."""
    for (start, end), edges in groupby(edges_inside(words, spans), itemgetter(0)):
        word = visible_text(text[start:end])
        for _, edge, is_start in edges:
            at = edge - start if word.places is None else bisect_left(word.places, (edge - start,))
            if 0 < at < len(word.text):
                yield Cut(word.text, at, is_start)


def is_between_letters(cut: Cut) -> bool:
    """Whether a cut lies between two letters of a script with spaces, where nothing but an affix explains it."""
    rules = _rules_between(cut.word, cut.at)
    return not rules or (rules[0][0] == "scripts" and rules[0][1] not in _BY_CHARACTER)


def learn_cuts(needed: Mapping[Cut, int], spans: int) -> WordCuts:
    """Choose the cuts that let a tagger mark its training spans.

    A cut at punctuation, a digit or a capital, or in a script without spaces, is always made. A cut between letters
    takes off a prefix or a suffix. That affects many other words, so an affix that is rare enough to be a slip of the
    annotator is not learnt. If many spans are still out of reach, their script is split into characters.

    Args:
        needed: How often each cut is needed.
        spans: The number of all spans.
    """
    chosen: dict[str, set[str]] = {name: set() for name in WordCuts._fields}
    for cut in filterfalse(is_between_letters, needed):
        name, value = _rules_between(cut.word, cut.at)[0]
        chosen[name].add(value)

    affixes = Counter[tuple[str, str]]()
    for cut, start, end in _not_made(needed, WordCuts.from_settings(chosen)):
        first, last = (start, cut.at) if cut.is_start else (cut.at, end)
        name = "prefixes" if cut.is_start else "name_suffixes" if cut.word[start].isupper() else "suffixes"
        if last - first <= _LONGEST_AFFIX:
            affixes[name, cut.word[first:last]] += needed[cut]
    for (name, affix), count in affixes.items():
        if count >= (_RARE_AFFIX if count > 1 else _COMMON_AFFIX) * spans:
            chosen[name].add(affix)

    left = Counter[str]()
    for cut, _, _ in _not_made(needed, WordCuts.from_settings(chosen)):
        left.update({script: needed[cut] for _, script in _rules_between(cut.word, cut.at)[:1]})
    chosen["scripts"].update(script for script, count in left.items() if count > max(1, _MOST_LEFT * spans))
    return WordCuts.from_settings(chosen)


def _not_made(needed: Iterable[Cut], cuts: WordCuts) -> Iterator[tuple[Cut, int, int]]:
    """Yield each needed cut that `cuts` does not make, with the start and the end of the part in which it lies."""
    points_of = functools.cache(lambda word: cut_points(word, cuts))
    for cut in filter(is_between_letters, needed):
        points = points_of(cut.word)
        if points[index := bisect_left(points, cut.at)] != cut.at:
            yield cut, points[index - 1], points[index]
