"""What the spelling of each token of a vocabulary says about the edges of words, and how a config holds that."""

import base64
import unicodedata
import zlib

from hf_reprlearn.text.typography import UNSPACED_CHARACTER

SPECIAL, SPACED, OPENS, CLOSES, BARE = 1, 2, 4, 8, 16
"""A token is no part of the text; may follow a space; begins with a mark; ends with one; is only a space."""


def kind_of(text: str) -> int:
    """Return the flags of a token that is written as `text`, with a space before it if it opens a word."""
    bare = text.removeprefix(" ")
    return SPACED * (bare != text) | OPENS * _is_mark(bare[:1]) | CLOSES * _is_mark(bare[-1:]) | BARE * (text == " ")


def _is_mark(character: str) -> bool:
    """Whether a character is a word by itself: punctuation, a symbol, white space, or of a script without spaces."""
    if character in ("", "\N{REPLACEMENT CHARACTER}"):  # the latter stands for some of the bytes of a character
        return False
    return (
        unicodedata.category(character)[0] in "PS" or character.isspace() or bool(UNSPACED_CHARACTER.match(character))
    )


def pack(kinds: bytes) -> str:
    return base64.b64encode(zlib.compress(kinds, 9)).decode()


def unpack(packed: str) -> bytes:
    return zlib.decompress(base64.b64decode(packed))
