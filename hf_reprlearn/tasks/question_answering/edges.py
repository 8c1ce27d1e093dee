"""Where an answer begins and ends in the passage, given the tokens at which a model points.

A token's own offsets will not do: they may include a space, or only a part of a character. Nor will a stock
tokenizer's words. To SentencePiece a word is all that lies between two spaces, which in Japanese is the whole passage.
"""

import functools
import re
import string
import unicodedata

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.typography import UNSPACED
from hf_reprlearn.text.words import CHARACTER_PATTERN, split_words
from hf_reprlearn.tokenization.passages import Tokens

Indices = NDArray[np.int64]

# The kinds of characters. Those from `_STOP` on stand alone, as punctuation does in BERT's words.
_SPACE, _LETTER, _DIGIT, _SYMBOL, _STOP, _WIDE_STOP, _PUNCTUATION, _SYLLABLE = range(8)

_SYLLABLES = re.compile(f"[{UNSPACED}\u1100-\u11ff\uac00-\ud7a3]")  # with Korean, whose particles are attached
_MAY_COMBINE = re.compile("[^\x00-\xac\xae-\u02ff\u2010-\u2027]")
_IN_A_NUMBER = re.compile(r"(?<=\d)[.,](?=\d)")


def token_edges(passage: Tokens, to_words: bool) -> Indices:
    """Return `(tokens, 2)`: the start of an answer that begins with each token, and the end of one that ends with it.

    An answer consists of whole characters as a reader sees them, with no white space or invisible mark at its edges.
    If its tokens hold no such character, its start is not before its end.

    Args:
        passage: Its tokens.
        to_words: Widen an answer to whole words. In Chinese, Japanese, Korean, Thai and the like, every character is
            a word. A stop or a comma that merely shares a token with the answer, as in "2010.", is left out.
    """
    starts, ends, kinds, is_after_space = _characters(passage.text)

    def covered(offsets: Indices) -> tuple[Indices, Indices]:
        """Return the first character that each (start, end) overlaps, and the one after the last."""
        return np.searchsorted(ends, offsets[:, 0], "right"), np.searchsorted(starts, offsets[:, 1])

    first, after = covered(passage.offsets)
    if to_words:
        is_given = np.zeros(len(kinds) + 1, bool)  # whether the tokenizer has a boundary before each character
        is_given[np.concatenate(covered(passage.word_offsets))] = True
        is_boundary = is_given[1:-1]
        if passage.has_saved_words:
            stands_alone = kinds == _SYLLABLE
        else:
            stands_alone = kinds >= _STOP
            # A byte-level tokenizer also has boundaries at a soft hyphen or an accent, and some have between digits.
            is_boundary = is_boundary & ~((kinds[:-1] == kinds[1:]) & (kinds[1:] <= _DIGIT))
            first, after = _without_stops(first, after, kinds)
        inner = np.flatnonzero(is_boundary | is_after_space[1:] | stands_alone[:-1] | stands_alone[1:]) + 1
        boundaries = np.concatenate([[0], inner, [len(kinds)]])
        first = boundaries[np.searchsorted(boundaries, first, "right") - 1]
        after = boundaries[np.searchsorted(boundaries, after)]
    return np.stack([np.append(starts, len(passage.text))[first], np.append(0, ends)[after]], 1)


def is_between_letters(text: str, at: int) -> bool:
    """Whether an answer that has an edge here would be widened because it cuts a word of a script with spaces."""
    return 0 < at < len(text) and _kind(text[at - 1]) == _kind(text[at]) == _LETTER


def _without_stops(first: Indices, after: Indices, kinds: Indices) -> tuple[Indices, Indices]:
    """Take a stop off the end of each token that has more characters, and a Chinese or Japanese one off its start."""
    is_long, padded = after - first > 1, np.append(kinds, _SPACE)
    is_stop = (padded == _STOP) | (padded == _WIDE_STOP)
    starts_with_stop = padded[first] == _WIDE_STOP
    ends_in_stop = is_stop[after - 1] & ~is_stop[np.maximum(after - 2, 0)]
    return first + (is_long & starts_with_stop), after - (is_long & ends_in_stop)


@functools.lru_cache(maxsize=1)  # the questions about one passage follow each other
def _characters(text: str) -> tuple[Indices, Indices, Indices, NDArray[np.bool_]]:
    """Return the start, the end and the kind of each visible character, and whether white space precedes it."""
    kinds = np.fromiter(map(_kind, text), np.int64, len(text))
    kinds[[match.start() for match in _IN_A_NUMBER.finditer(text)]] = _SYMBOL
    if _MAY_COMBINE.search(text):
        offsets = np.array(split_words(text, CHARACTER_PATTERN).offsets, np.int64).reshape(-1, 2)
    else:
        offsets = np.add.outer(np.arange(len(text)), np.arange(2))
    starts, ends = offsets[kinds[offsets[:, 0]] != _SPACE].T
    return starts, ends, kinds[starts], np.diff(np.cumsum(kinds == _SPACE)[starts], prepend=0) > 0


@functools.lru_cache(maxsize=1 << 14)
def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace():
        return _SPACE
    if character in ".,;:!?":
        return _STOP
    if character in "。、，；：！？":
        return _WIDE_STOP
    if category[0] == "P" or character in string.punctuation:
        return _PUNCTUATION
    if _SYLLABLES.match(character):
        return _SYLLABLE
    return _LETTER if category[0] in "LM" else _DIGIT if category == "Nd" else _SYMBOL
