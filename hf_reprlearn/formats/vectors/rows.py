"""What the readers of word vectors share: decoding words, and gathering rows into one matrix."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.stray_bytes import decode_keeping_bytes

logger = logging.getLogger(__name__)

MAX_SIZE = 100_000
BLOCK_VALUES = 1 << 18

_FEW_WORDS, _FEW_IN_A_HUNDRED = 10, 1  # more words that do not decode mean that the file is in another encoding
_NAME_ENCODING = "Name the file's encoding with --encoding (such as cp1252), or pass --encoding_errors replace."


class NgramTable(NamedTuple):
    """fastText's vectors of hashed character n-grams, of shape `(buckets, size)`."""

    min_length: int
    max_length: int
    vectors: NDArray[np.float32]


class VectorRows:
    """The distinct words of one file with their vectors.

    The matrix grows with what is really read, so no count in a damaged header decides how much memory is taken.
    `num_read` counts the rows that were added, those that are skipped included.
    """

    def __init__(self, source: str, encoding: str | None, errors: str, max_words: int | None) -> None:
        self.source = source
        self.encoding = encoding or "UTF-8"
        self.errors = errors
        self.max_words = max_words or sys.maxsize
        self.words: dict[str, None] = {}
        self._values = bytearray()
        self._repeated: list[str] = []
        self._empty = 0
        self._undecoded, self._first_undecoded = 0, ""
        self.num_read = 0

    def wanted(self, size: int) -> int:
        """Return how many rows to read next: a block of them, but none beyond `max_words`."""
        return min(BLOCK_VALUES // size, self.max_words - len(self.words))

    def blocks(self, count: int, size: int) -> Iterator[range]:
        """Yield the numbers, from 1, of the next rows to `add`, until `count` rows are read or `max_words` are kept."""
        while wanted := min(self.wanted(size), count - self.num_read):
            yield range(self.num_read + 1, self.num_read + 1 + wanted)

    def decode(self, word: bytes, unit: str, number: int, may_keep: bool = True) -> str:
        """Decode a word. `unit` ("line" or "word") and `number` give its place for the message.

        Without `may_keep`, the handler "keep" is strict.
        """
        try:
            return word.decode(self.encoding, "strict" if self.errors == "keep" else self.errors)
        except UnicodeError as error:
            fault = f"{self.source}, {unit} {number}: {word[:60]!r} is not {self.encoding} text."
            if self.errors == "keep" and may_keep:
                with suppress(UnicodeError):
                    kept = decode_keeping_bytes(word, self.encoding)
                    self._undecoded, self._first_undecoded = self._undecoded + 1, self._first_undecoded or fault
                    return kept
            raise UserError(f"{fault} {_NAME_ENCODING}") from error

    def add(self, words: Sequence[str], vectors: NDArray[np.float32], unit: str, numbers: Sequence[int]) -> None:
        """Take a block of shape `(words, size)`, which came from the lines or records with these `numbers`."""
        require_finite(vectors, lambda row: f"{self.source}, {unit} {numbers[row]} ({words[row][:60]!r})")
        kept = []
        for row, word in enumerate(words):
            if not word:
                self._empty += 1
            elif word in self.words:
                self._repeated.append(word)
            else:
                self.words[word] = None
                kept.append(row)
        self._values += vectors[kept].tobytes()
        self.num_read += len(words)

    def finish(self) -> tuple[list[str], NDArray[np.float32]]:
        """Return the words and their matrix, and say what was left out."""
        if not self.words:
            raise UserError(f"{self.source} holds no word with a vector. Fetch or export it again.")
        share = f"{self._undecoded:,} of {self.num_read:,} words"
        if self._undecoded > max(_FEW_WORDS, self.num_read * _FEW_IN_A_HUNDRED / 100):
            raise UserError(f"{self._first_undecoded} In all, {share} are not. {_NAME_ENCODING}")
        if self._undecoded:
            logger.warning(
                "%s Kept apart %s like it, which no text will match. If the whole file is in another encoding, name "
                "that with --encoding.",
                self._first_undecoded,
                share,
            )
        if self._repeated:
            logger.warning(
                "%s: skipped %d rows that repeat a word, such as %r. Each word keeps its first vector.",
                self.source,
                len(self._repeated),
                self._repeated[0][:60],
            )
        if self._empty:
            logger.warning("%s: skipped %d rows whose word is empty.", self.source, self._empty)
        return list(self.words), np.frombuffer(self._values, np.float32).reshape(len(self.words), -1)


def require_finite(vectors: NDArray[np.float32], place: Callable[[int], str]) -> None:
    """Refuse a block with NaN or infinity, naming the place of its first such row."""
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        raise UserError(
            f"{place(int(finite.argmin()))} has a value that is NaN, infinite or too large for float32. "
            "Remove that vector, or fetch or train the vectors again."
        )


def check_header(source: str, count: int, size: int) -> None:
    """Refuse a header whose number of words or vector size is impossible."""
    if count < 1 or not 1 <= size <= MAX_SIZE:
        raise UserError(
            f"{source}: the header announces {count:,} words of size {size:,}. It must give the number of words, then "
            f"a size from 1 to {MAX_SIZE:,}. Correct it, or fetch the file again."
        )
