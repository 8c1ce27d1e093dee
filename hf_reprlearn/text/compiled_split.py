"""Splitting words under tokenizers 1, which an exported model may meet. It gives neither pieces nor offsets."""

import re
from collections.abc import Callable
from typing import Any

import tokenizers as _tokenizers

tokenizers: Any = _tokenizers  # whose installed types are those of the earlier release

# Its engine has no \X. This is the grapheme cluster of Unicode's annex 29, table 1b.
_GRAPHEME = re.sub(
    r"<(\w+)>",
    r"\\p{gcb=\1}",
    r"(?:<Control>|<Prepend>*(?:<L>*(?:<V>+|<LV><V>*|<LVT>)<T>*|<L>+|<T>+|<RI><RI>"
    r"|\p{Extended_Pictographic}(?:<Extend>*<ZWJ>\p{Extended_Pictographic})*|[^<Control>\r\n])"
    r"[<Extend><ZWJ><SpacingMark>]*)",
)


def compiled_splitter(pattern: str) -> Callable[[str], list[tuple[str, tuple[int, int]]]]:
    """Each match is encoded as its bytes and a NUL, which no input has, and is then looked for in the text."""
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], byte_fallback=True, end_of_word_suffix="\0"))
    regex = tokenizers.Regex(pattern.replace(r"\X", _GRAPHEME), syntax="oniguruma")
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Split(regex, behavior="removed", invert=True)
    encode = tokenizer.compile().encode

    def split(text: str) -> list[tuple[str, tuple[int, int]]]:
        matches, end = [], 0
        for word in filter(None, bytes(encode(text).ids).decode().split("\0")):
            start = text.index(word, end)
            matches.append((word, (start, end := start + len(word))))
        return matches

    return split
