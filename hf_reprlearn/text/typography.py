"""Typography that should not change a prediction: invisible marks, Unicode's normal forms, and variants of punctuation.

`visible_text` prepares a text for splitting, and `plain_spelling` a word for a model.
"""

import functools
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

Offsets = tuple[int, int]

SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Myanmar and Khmer, as ranges for a regular expression. A zero-width space separates their words."""

_CJK = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff0f\uff1a-\uff1f\uff61-\uff9f\U00020000-\U0003ffff"
UNSPACED = f"{SOUTHEAST_ASIAN}\u0f00-\u0fff{_CJK}"
"""Those, Tibetan, Chinese and Japanese, with their punctuation: the scripts that put no spaces between words."""
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")

# The soft hyphen, zero-width spaces, the byte order mark, and marks of writing direction.
_MARKS = "\u00ad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
# The two zero-width joiners are spelling after a letter of these scripts (Hebrew to Myanmar, Khmer) and in emoji.
_JOINING = "\u0590-\u109f\u1780-\u17ff\u2600-\u27bf\ufb1d-\ufefc\U0001f000-\U0001faff"
_INVISIBLE = re.compile(rf"[{_MARKS}\u200c\u200d](?<![{_JOINING}][\u200c\u200d])")
_WORD_BREAK = re.compile(rf"\u200b(?<=[{SOUTHEAST_ASIAN}].)(?=[{SOUTHEAST_ASIAN}])")

# The patterns of words know hyphens, apostrophes and clitics only in these forms.
_WIDE = [*range(0xFF10, 0xFF1A), *range(0xFF21, 0xFF3B), *range(0xFF41, 0xFF5B)]
_INSIDE_WORDS = str.maketrans("‐‑‘ʼ＇´′", "--’’’’’") | {wide: wide - 0xFEE0 for wide in _WIDE}
_UNUSUAL = re.compile(rf"[{_MARKS}\u200c\u200d{''.join(map(chr, _INSIDE_WORDS))}]")
_LONGEST_CLUSTER = 32  # normalising a run of accents takes time in the square of its length
_LONGEST_WORD = 1000
_VARIANTS = {'"': "“”„‟«»＂", "'": "‘’‚‛‹›ʼ＇´′", "-": "‐‑‒–−", "--": "—―", "...": "…"}
_PLAIN = str.maketrans({variant: plain for plain, variants in _VARIANTS.items() for variant in variants})
_GLYPH_FORMS = ("<font>", "<wide>", "<narrow>", "<initial>", "<medial>", "<final>", "<isolated>")


class VisibleText(NamedTuple):
    """A text in NFC and without invisible marks. If any character has moved, `places` has each one's old offsets."""

    text: str
    places: Sequence[Offsets] | None = None

    def original(self, start: int, end: int) -> Offsets:
        """Return the offsets in the original of `text[start:end]`, which is not empty."""
        return (start, end) if self.places is None else (self.places[start][0], self.places[end - 1][1])


def visible_text(text: str) -> VisibleText:
    """Return a text as the rules for words and sentences read it."""
    if text.isascii() or (unicodedata.is_normalized("NFC", text) and not _UNUSUAL.search(text)):
        return VisibleText(text)
    text = _WORD_BREAK.sub(" ", _UNUSUAL.sub(lambda match: match[0].translate(_INSIDE_WORDS), text))
    hidden = {match.start() for match in _INVISIBLE.finditer(text)}
    kept = [at for at in range(len(text)) if at not in hidden] if hidden else range(len(text))
    shown = _INVISIBLE.sub("", text)
    if unicodedata.is_normalized("NFC", shown):
        return VisibleText(shown, [(at, at + 1) for at in kept] if hidden else None)
    edges = [at for at, character in enumerate(shown) if not (at and _composes(character))]
    edges = [at for start, end in pairwise([*edges, len(shown)]) for at in range(start, end, _LONGEST_CLUSTER)]
    composed, places = [], []
    for start, end in pairwise([*edges, len(shown)]):
        composed.append(cluster := unicodedata.normalize("NFC", shown[start:end]))
        places += [(kept[start], kept[end - 1] + 1)] * len(cluster)
    return VisibleText("".join(composed), places)


def _composes(character: str) -> bool:
    """Whether NFC may join a character to the one before: it is a mark, or a vowel or a final consonant of Hangul."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def without_marks(text: str) -> str:
    """Return a text in NFC and without invisible marks. Its quotes and dashes stay as they are."""
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def plain_spelling(word: str) -> str:
    """Spell a word without its typography: "“ﬁancé’s”" becomes "\"fiancé's\"".

    This is less than NFKC, which would also rewrite "x²", "™" and the punctuation of Chinese and Japanese.
    """
    if word.isascii() or len(word) > _LONGEST_WORD:
        return word
    return unicodedata.normalize("NFC", "".join(map(_plain_character, _INVISIBLE.sub("", word)))) or word


@functools.lru_cache(maxsize=1 << 16)
def _plain_character(character: str) -> str:
    is_form = unicodedata.decomposition(character).startswith(_GLYPH_FORMS) and character.isalnum()
    is_ligature = "\ufb00" <= character <= "\ufb06"
    return unicodedata.normalize("NFKC", character) if is_form or is_ligature else character.translate(_PLAIN)
