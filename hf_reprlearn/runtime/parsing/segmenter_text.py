"""Texts as the segmenter reads them: one array of characters, without their typography.

A saved segmenter's weights depend on every number here and in `segmenter_features`.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.lines import paragraph_starts
from hf_reprlearn.text.typography import UNSPACED_CHARACTER, plain_spelling, visible_text

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint32]

KINDS = 14
EDGE, SPACE, SMALL, CAPITAL, CASELESS, DIGIT, HAN, KANA, SYLLABIC, STOP, APOSTROPHE, HYPHEN, SIGN, PICTURE = range(
    KINDS
)
"""The kinds of characters. `EDGE` fills the margins of a paragraph, and `SYLLABIC` is Thai and scripts like it."""

UNSPACED_KINDS = (HAN, KANA, SYLLABIC)

MARGIN = 12

_KIND_BITS, _ATTACHED, _CODE_SHIFT = 0x7F, 0x80, 8
_ZERO_WIDTH_JOINER, _FIRST_FLAG_LETTER, _LAST_FLAG_LETTER = 0x200D, 0x1F1E6, 0x1F1FF
_PART_OF_EMOJI = re.compile("[\u20e3\ufe0e\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_ATTACHED_LETTER = re.compile("[\u0e33\u0eb3\u1160-\u11ff\u200c\u200d\uff9e\uff9f]")
_READ_AS = {"。": ".", "｡": ".", "–": "–"}  # where that is not the plain spelling
_BASE = 0x9E3779B1

_descriptions = np.zeros(0x110000, np.uint32)  # filled as characters are met


def _describe(character: str) -> int:
    """Pack a character's plain small form, whether it is part of the one before, and its kind."""
    if character.isspace():
        return ord(" ") << _CODE_SHIFT | SPACE
    plain = chr(ord(character) - 0xFEE0) if "！" <= character <= "～" else plain_spelling(character)
    plain = _READ_AS.get(character, plain if len(plain) == 1 else character)
    category = unicodedata.category(plain)
    is_attached = category[0] == "M" or bool(_ATTACHED_LETTER.match(character) or _PART_OF_EMOJI.match(character))
    if category in ("So", "Cn") or _PART_OF_EMOJI.match(plain):
        kind = PICTURE
    elif category == "Nd":
        kind, plain = DIGIT, "0"
    elif category[0] not in "LM" and not is_attached:
        kind = {".": STOP, "'": APOSTROPHE, "-": HYPHEN, "–": HYPHEN}.get(plain, SIGN)
    elif UNSPACED_CHARACTER.match(plain):
        kind = SYLLABIC if plain < "\u3000" else KANA if "\u3040" <= plain <= "\u30ff" else HAN
    else:
        kind = SMALL if plain.islower() else CAPITAL if plain.isupper() else CASELESS
    return ord(plain.lower()[0]) << _CODE_SHIFT | _ATTACHED * is_attached | kind


def _described(codes: Hashes) -> Hashes:
    if not (found := _descriptions.take(codes)).all():
        new = np.unique(codes[found == 0])
        _descriptions[new] = [_describe(chr(code)) for code in new.tolist()]
        found = _descriptions.take(codes)
    return found


def _codes(text: str) -> Hashes:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def spread(widths: Integers) -> Integers:
    """Return the index of each item in an array where `widths` empty slots come before each."""
    return (widths + 1).cumsum() - 1


class SegmenterText:
    """Texts in NFC, with one slot for any white space, and `MARGIN` slots around each paragraph.

    A *letter* here is any character but white space and invisible marks.

    Attributes:
        text_starts: Where each text begins in the texts joined by single spaces, which all *places* count in.
        paragraph_starts: The places where a text or a paragraph begins.
        is_filled: For each place, whether it is not white space.
        places: The place of each letter, `(letters,)`.
        slots: The index of each letter in `codes` and `kinds`, `(letters,)`.
        originals: Each letter with its case and its typography, `(letters,)`.
        opens: Whether a letter begins a paragraph, `(letters,)`.
        follows_space: Whether white space comes before it, or the start of a text, `(letters,)`.
        is_attached: Whether it is part of the letter before, as an accent or the rest of an emoji is, `(letters,)`.
        codes: The plain small form of the character in each slot. All digits are "0".
        kinds: Its kind.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        starts = [*accumulate((len(text) + 1 for text in texts), initial=0)][:-1]
        self.text_starts = np.array(starts, np.int64)
        paragraphs = [at + own for at, text in zip(starts, texts, strict=True) for own in (0, *paragraph_starts(text))]
        self.paragraph_starts = np.array(paragraphs, np.int64)
        codes = _codes(" ".join(texts))
        described = _described(codes)
        self.is_filled = is_letter = described & _KIND_BITS != SPACE
        shown = [visible_text(text) for text in texts]
        if all(each.text is text for each, text in zip(shown, texts, strict=True)):
            self.places = letters = is_letter.nonzero()[0]
        else:
            described = _described(codes := _codes(" ".join(each.text for each in shown)))
            letters = (is_letter := described & _KIND_BITS != SPACE).nonzero()[0]
            places = [
                at + (np.arange(len(text) + 1) if own is None else np.array([*(start for start, _ in own), 0]))
                for at, (text, own) in zip(starts, shown, strict=True)
            ]
            filled = self.is_filled.nonzero()[0]  # an accent after a space has been given the place of the space
            self.places = filled[filled.searchsorted(np.concatenate(places)[letters])]
        self.originals, described = codes[letters], described[letters]
        self.opens = np.zeros(len(letters), bool)
        firsts = self.places.searchsorted(self.paragraph_starts)
        self.opens[firsts[firsts < len(letters)]] = True
        self.follows_space = ~is_letter[letters - 1] | self.opens
        self.is_attached = self._attached(described & _ATTACHED != 0) & ~self.follows_space
        self.slots = spread(np.where(self.opens, MARGIN, self.follows_space))
        size = MARGIN + (self.slots[-1] + 1 if len(letters) else 0)
        self.codes, self.kinds = np.zeros(size, np.uint32), np.zeros(size, np.uint8)
        spaces = self.slots[self.follows_space & ~self.opens] - 1
        self.codes[spaces], self.kinds[spaces] = ord(" "), SPACE
        self.codes[self.slots], self.kinds[self.slots] = described >> _CODE_SHIFT, described & _KIND_BITS
        self._inverse_powers = np.full(size + 1, pow(_BASE, -1, 1 << 32), np.uint32).cumprod(dtype=np.uint32)
        powers = np.full(size, _BASE, np.uint32).cumprod(dtype=np.uint32)
        self._sums = np.concatenate([np.zeros(1, np.uint32), ((self.codes + 1) * powers).cumsum(dtype=np.uint32)])

    def hashes(self, starts: Integers, ends: Integers) -> Hashes:
        """Hash the characters in each range of slots, as a polynomial whose prefix sums are known."""
        return (self._sums.take(ends) - self._sums.take(starts)) * self._inverse_powers.take(starts)

    def _attached(self, is_attached: Flags) -> Flags:
        """Add what follows a joiner, the rest of a letter that NFC has changed, and the second half of each flag."""
        is_attached[1:] |= (self.originals[:-1] == _ZERO_WIDTH_JOINER) | (self.places[1:] == self.places[:-1])
        halves = ((self.originals >= _FIRST_FLAG_LETTER) & (self.originals <= _LAST_FLAG_LETTER)).nonzero()[0]
        begins_run = (np.diff(halves, prepend=-2) > 1) | self.follows_space[halves]
        is_attached[halves] |= (halves - np.maximum.accumulate(halves * begins_run)) % 2 == 1
        return is_attached
