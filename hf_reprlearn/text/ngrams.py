"""fastText's character n-grams (Bojanowski et al. 2017, section 3.2), hashed as the original program hashes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.stray_bytes import original_bytes

_FNV_OFFSET, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)


class NgramRule(NamedTuple):
    """The n-grams of "<word>" with so many characters, each hashed from its bytes into one of the buckets."""

    min_length: int
    max_length: int
    num_buckets: int
    encoding: str = "utf-8"

    def buckets(self, words: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return `offsets` and `buckets`: those of word i are `buckets[offsets[i] : offsets[i + 1]]`."""
        spellings = [original_bytes(f"<{word}>", self.encoding) for word in words]
        sizes = np.array([len(spelling) for spelling in spellings], dtype=np.int64)
        data = np.frombuffer(b"".join(spellings) + b"\0", np.int8)  # signed, as the original's `char` is
        continues = data < -64  # 0b10xxxxxx, the later bytes of a UTF-8 character
        ends = sizes.cumsum()

        # One n-gram starts at each character. All of them grow by a character at a time, until their word ends.
        position = np.flatnonzero(~continues[:-1])
        owner = np.searchsorted(ends, position, side="right")
        is_bracket = (position == (ends - sizes)[owner]) | (position == ends[owner] - 1)
        hashes = np.full(len(position), _FNV_OFFSET)
        owners, found = [owner[:0]], [hashes[:0]]
        for length in range(1, min(self.max_length, sizes.max(initial=0)) + 1):
            growing = np.arange(len(position))
            while len(growing):
                hashes[growing] = (hashes[growing] ^ data[position[growing]].astype(np.uint32)) * _FNV_PRIME
                position[growing] += 1
                growing = growing[continues[position[growing]]]
            if length >= self.min_length:
                counted = ~is_bracket if length == 1 else np.ones(len(owner), bool)
                owners.append(owner[counted])
                found.append(hashes[counted])
            alive = position < ends[owner]
            position, owner, hashes = position[alive], owner[alive], hashes[alive]

        owner = np.concatenate(owners)
        offsets = np.concatenate([[0], np.bincount(owner, minlength=len(words)).cumsum()])
        return offsets, np.concatenate(found)[owner.argsort(kind="stable")].astype(np.int64) % self.num_buckets

    def ids(self, words: Sequence[str]) -> NDArray[np.int64]:
        """Return each word's buckets plus one, `(words, most n-grams)`, padded with zeros."""
        offsets, buckets = self.buckets(words)
        counts = np.diff(offsets)
        ids = np.zeros((len(words), counts.max(initial=1)), dtype=np.int64)
        ids[np.arange(ids.shape[1]) < counts[:, None]] = buckets + 1
        return ids
