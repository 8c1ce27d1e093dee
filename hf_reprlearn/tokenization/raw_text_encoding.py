"""Character offsets for text that was split into words before it was encoded."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tokenizers import Encoding

Offsets = tuple[int, int]


class RawTextEncoding:
    """Stands in for a `tokenizers.Encoding`, whose offsets count from each word's start, and counts from the text's."""

    def __init__(
        self, encoding: Encoding, word_offsets: Sequence[Sequence[Offsets]], spellings: Sequence[Sequence[str]]
    ) -> None:
        """For the text, or each text of a pair, `word_offsets` places its words, which were encoded as `spellings`."""
        self.encoding = encoding
        self.word_offsets = word_offsets
        self.spellings = spellings

    def __getattr__(self, name: str) -> Any:
        if name == "encoding":  # asked for while unpickling, before it is set
            raise AttributeError(name)
        return getattr(self.encoding, name)

    def __len__(self) -> int:
        return len(self.encoding)

    @cached_property
    def offsets(self) -> list[Offsets]:
        offsets, before = self.encoding.offsets, None
        for token, (word, sequence) in enumerate(zip(self.word_ids, self.sequence_ids, strict=True)):
            if word is not None:
                start, end = self.word_offsets[sequence][word]
                first, last = offsets[token]
                first *= before == (word, sequence)  # RoBERTa trims the space that was added from the word itself
                is_last = last >= len(self.spellings[sequence][word])  # which may be shorter or longer than the word
                offsets[token] = (min(start + first, end - 1), end if is_last else min(start + last, end))
            before = word, sequence
        return offsets

    def token_to_chars(self, token_index: int) -> Offsets | None:
        return None if self.encoding.token_to_word(token_index) is None else self.offsets[token_index]

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Offsets | None:
        if self.encoding.word_to_tokens(word_index, sequence_index) is None:
            return None
        return self.word_offsets[sequence_index][word_index]

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        for token, (sequence, (start, end)) in enumerate(zip(self.sequence_ids, self.offsets, strict=True)):
            if sequence == sequence_index and start <= char_pos < end:
                return token
        return None

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.encoding.token_to_word(token)
