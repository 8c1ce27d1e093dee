"""Finding any of many names in a text, in arrays, in a time that does not depend on how many they are.

Names and texts are both read as units: runs of letters and digits, and single characters of any other kind. White space
only separates them. So a name is found wherever no letter or digit touches it, however a model splits its words, and
"St. Mary's" is also found in "St . Mary 's".

A sequence of units is known by a hash of 64 bits. From every unit of the text the sequence is extended, one unit at a
time, for as long as a table says that some name may begin so.
"""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.typography import UNSPACED, plain_spelling
from hf_reprlearn.text.word_types import numbered

Integers = NDArray[np.int64]
Hashes = NDArray[np.uint64]

SINGLE_CHARACTERS = f"{UNSPACED}\uac00-\ud7a3"
"""The scripts whose names may touch other letters, as ranges: those without spaces, and Korean with its particles."""

_SINGLE, _VARIATION = re.compile(f"[{SINGLE_CHARACTERS}]"), re.compile("[\ufe00-\ufe0f\u20e3]")
_SPACE, _ALONE, _TRAILING, _LETTER, _DIGIT = range(5)
_GOES_ON, _ENDS = 1, 2
_SPARE_BITS = 4  # the table has 16 to 32 slots for each unit of the names


class _Units(NamedTuple):
    starts: Integers
    ends: Integers
    hashes: Hashes


class NameIndex:
    """Names that are searched for together.

    Args:
        names: As `visible_text` gives them. Each has a character that is no white space.
        types: The type of each. A name may come again with another.
        ignore_case: Whether a name is found in any letter case.
    """

    def __init__(self, names: Sequence[str], types: Sequence[str], ignore_case: bool) -> None:
        self.ignore_case = ignore_case
        starts, _, units = _units("\n".join(names), ignore_case)
        bounds = starts.searchsorted(edges_of(names))
        firsts, sizes = bounds[:-1], np.diff(bounds)
        bits = len(units).bit_length() + _SPARE_BITS
        self.shift, self.slots, self.longest = np.uint64(64 - bits), np.zeros(1 << bits, np.uint8), int(sizes.max())
        keys, longer = units[firsts], np.arange(len(names))
        for size in range(1, self.longest):
            longer = longer[sizes[longer] > size]
            self.slots[keys[longer] >> self.shift] = _GOES_ON
            keys[longer] = _extended(keys[longer], units[firsts[longer] + size])
        self.slots[keys >> self.shift] |= _ENDS

        self.keys, first_names, places = np.unique(keys, return_index=True, return_inverse=True)
        distinct, numbers = numbered(types)
        self.types = np.fromiter((frozenset([each]) for each in distinct), object)[numbers[first_names]]
        for name in (numbers != numbers[first_names[places]]).nonzero()[0].tolist():
            self.types[places[name]] |= {types[name]}

    def find(self, text: str) -> tuple[Integers, Integers, NDArray[np.object_]]:
        """Return the start, the end and the set of types of every occurrence, overlapping ones too."""
        starts, ends, units = _units(text, self.ignore_case)
        firsts, keys, found = np.arange(len(units)), units, []
        for size in range(1, self.longest + 1):
            slots = self.slots[keys >> self.shift]
            ending = (slots >= _ENDS).nonzero()[0]
            found.append((firsts[ending], firsts[ending] + size - 1, keys[ending]))
            going = ((slots & _GOES_ON).view(bool) & (firsts < len(units) - size)).nonzero()[0]
            if not len(going):
                break
            firsts = firsts[going]
            keys = _extended(keys[going], units[firsts + size])
        firsts, lasts, keys = map(np.concatenate, zip(*found, strict=True))
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        is_name = self.keys[places] == keys
        return starts[firsts[is_name]], ends[lasts[is_name]], self.types[places[is_name]]


def edges_of(texts: Sequence[str]) -> Integers:
    """Return where each text starts if one character stands between them, and where another would."""
    return np.concatenate([[0], (np.fromiter(map(len, texts), np.int64, len(texts)) + 1).cumsum()])


def _units(text: str, ignore_case: bool) -> _Units:
    codes, kinds = _characters(f" {text} ", ignore_case)
    is_run = kinds >= _LETTER
    marks = (kinds == _ALONE).nonzero()[0]
    mark, before, after = codes[marks], marks - 1, marks + 1
    in_number = ((mark == ord(".")) | (mark == ord(","))) & (kinds[before] == _DIGIT) & (kinds[after] == _DIGIT)
    in_negation = (mark == ord("'")) & (codes[before] | 32 == ord("n")) & (codes[after] | 32 == ord("t"))
    is_run[marks[in_number | in_negation]] = True  # so that "3.5" does not hold "3", nor "Don't" "Don"
    is_filled = kinds != _SPACE
    is_joined = (is_run[1:] & is_run[:-1]) | ((kinds[1:] == _TRAILING) & is_filled[:-1])  # to the character before
    starts, ends = (is_filled[1:] & ~is_joined).nonzero()[0], (is_filled[:-1] & ~is_joined).nonzero()[0]
    if not len(starts):
        return _Units(starts, ends, np.zeros(0, np.uint64))
    # Each character is weighted by its place in its unit. The white space after a unit has the code 0.
    places = np.arange(starts[0], len(text)) - starts.repeat(np.diff(starts, append=len(text)))
    weighted = _WEIGHTS[places & (len(_WEIGHTS) - 1)] * codes[starts[0] + 1 : -1]
    return _Units(starts, ends, _mixed(np.add.reduceat(weighted, starts - starts[0])))


def _characters(text: str, ignore_case: bool) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    """Return the code and the kind of each character."""
    if text.isascii():
        points, (codes, kinds) = np.frombuffer(text.encode(), np.uint8), _ascii_tables(ignore_case)
    else:
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        present = np.bincount(points).nonzero()[0]
        codes, kinds = np.zeros(present[-1] + 1, np.uint32), np.zeros(present[-1] + 1, np.uint8)
        codes[present], kinds[present] = zip(*(_read(chr(at), ignore_case) for at in present.tolist()), strict=True)
    return codes.take(points), kinds.take(points)


@functools.cache
def _ascii_tables(ignore_case: bool) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    codes, kinds = zip(*(_read(chr(point), ignore_case) for point in range(128)), strict=True)
    return np.array(codes, np.uint32), np.array(kinds, np.uint8)


@functools.lru_cache(maxsize=1 << 16)
def _read(character: str, ignore_case: bool) -> tuple[int, int]:
    """Return the code of a character in plain typography, and its kind."""
    if character.isspace():
        return 0, _SPACE
    plain = plain if len(plain := plain_spelling(character)) == 1 else character
    if ignore_case:
        plain = folded if len(folded := plain.casefold()) == 1 else plain.lower()[0]
    is_mark = unicodedata.category(plain)[0] == "M"
    if _SINGLE.match(plain) or _VARIATION.match(plain):
        return ord(plain), _TRAILING if is_mark else _ALONE
    return ord(plain), _DIGIT if plain.isdigit() else _LETTER if plain.isalnum() or is_mark else _ALONE


def _mixed(numbers: NDArray[Any]) -> NDArray[Any]:
    """Make every bit depend on every other, with the constants of SplitMix64 (Steele et al. 2014)."""
    numbers = (numbers ^ (numbers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> 27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> 31)


def _extended(keys: Hashes, units: Hashes) -> Hashes:
    return _mixed(keys * np.uint64(3) + units)


_WEIGHTS = _mixed(np.arange(1, 257, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15))
