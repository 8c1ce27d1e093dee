"""A spelling for the bytes of a word that do not decode, which is valid Unicode and loses nothing.

Byte b becomes the private-use character U+10FE00 + b. Python's `surrogateescape` has the same idea, but tokenizers and
JSON files cannot hold its surrogates.
"""

import re

_FIRST = 0x10FE00
_FROM_SURROGATES = {0xDC00 + byte: _FIRST + byte for byte in range(0x80, 0x100)}
_STRAY = re.compile("([\U0010fe80-\U0010feff])")


def decode_keeping_bytes(word: bytes, encoding: str) -> str:
    """Decode a word, and give each byte that does not fit the encoding a character of its own."""
    return word.decode(encoding, "surrogateescape").translate(_FROM_SURROGATES)


def has_stray_bytes(word: str) -> bool:
    return bool(_STRAY.search(word))


def original_bytes(word: str, encoding: str) -> bytes:
    """Undo `decode_keeping_bytes`. A character that the encoding lacks becomes "?"."""
    if word.isascii() or not has_stray_bytes(word):
        return word.encode(encoding, "replace")
    parts = enumerate(_STRAY.split(word))
    return b"".join(bytes([ord(part) - _FIRST]) if at % 2 else part.encode(encoding, "replace") for at, part in parts)
