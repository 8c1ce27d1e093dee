"""Sentences as arrays over their distinct words, so that whatever depends on a word alone is computed once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import accumulate, chain, count, pairwise
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


class TypedSentences(NamedTuple):
    """Sentences whose words are indices into a list of word types.

    Attributes:
        types: The distinct words. Two may be spelt alike if they bring different tokens along, as a `Piece` does.
        indices: The type of every word, one sentence after another, `(words,)`.
        lengths: The number of words in each sentence, `(sentences,)`.
    """

    types: list[str]
    indices: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> Self:
        """Number the words of sentences that are lists."""
        words = list(chain.from_iterable(sentences))
        if set(map(type, words)) <= {str}:
            types, indices = numbered(words)
        else:
            keys, indices = numbered([(word, getattr(word, "ids", None)) for word in words])
            types = [word for word, _ in keys]
        return cls(types, indices, np.fromiter(map(len, sentences), np.int64, len(sentences)))

    def lists(self) -> list[list[str]]:
        """Return each sentence as a list of words."""
        return in_parts(list(map(self.types.__getitem__, self.indices.tolist())), self.lengths.tolist())


def numbered(keys: Sequence[Key]) -> tuple[list[Key], NDArray[np.int64]]:
    """Return the distinct keys in the order in which they first occur, and the index of every key among those."""
    places: dict[Key, int] = defaultdict(count().__next__)
    indices = np.fromiter(map(places.__getitem__, keys), np.int64, len(keys))
    return list(places), indices


def in_parts(items: list[Item], lengths: Sequence[int]) -> list[list[Item]]:
    """Cut a list into consecutive parts of these lengths."""
    return [items[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def ranges(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Concatenate `range(start, start + length)` for each start and length."""
    shifts = (starts + lengths - lengths.cumsum()).repeat(lengths)
    return shifts + np.arange(len(shifts))
