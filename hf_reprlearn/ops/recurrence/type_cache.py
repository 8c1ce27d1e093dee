"""What a recurrent encoder computes of a word before it looks at any neighbour, kept for each word type."""

import mmap
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from hf_reprlearn.ops.recurrence import kernels
from hf_reprlearn.ops.recurrence.inputs import Encode, Floats, Integers, Key
from hf_reprlearn.ops.recurrence.network import Network
from hf_reprlearn.ops.threads import Threads
from hf_reprlearn.text.characters import NUM_CHAR_IDS

_LONGEST_KEPT = 256  # a longer key is not remembered, so that keys take bounded memory too


def _reserved(rows: int, width: int) -> Floats:
    """Return an array that takes memory a page at a time as it is filled, and that a forked process does not share.

    NumPy would ask for huge pages, whose first use can take a virtual machine longer than computing their rows does.
    """
    return np.frombuffer(mmap.mmap(-1, 4 * rows * width, access=mmap.ACCESS_COPY), np.float32).reshape(rows, width)


class TypeCache:
    """A table with a row for each of `capacity` word types. New ones replace those that were used longest ago.

    It serves one thread at a time, and must be thrown away if a call fails. The table of word vectors may be large and
    mapped from a file, so it is never read whole: each type has a copy of its own vector, by which a change is noticed.
    """

    def __init__(self, network: Network, vector_size: int, capacity: int) -> None:
        self.network, self.capacity = network, capacity
        self.table, self.vectors = _reserved(capacity, network.type_width), _reserved(capacity, vector_size)
        self.token_ids, self.last_use = np.zeros((2, capacity), np.int64)
        self.slots: dict[Key, int] = {}
        self.keys: list[Key | None] = []  # of each slot that has been filled
        self.clock = 0

    def look_up(self, keys: Sequence[Key], encode: Encode, words: Floats, threads: Threads) -> Integers:
        """Return the row of `table` for each of at most `capacity` keys, and compute those that are missing."""
        slots = np.fromiter(map(self.slots.get, keys, repeat(-1)), np.int64, len(keys))
        known = slots[slots >= 0]
        if kernels.rows_differ(words.view(np.int32), self.token_ids, self.vectors.view(np.int32), known):
            self.slots, self.keys, known = {}, [], known[:0]
            slots.fill(-1)
        self.clock += 1
        self.last_use[known] = self.clock
        if len(known) < len(keys):
            missing = np.flatnonzero(slots < 0)
            slots[missing] = self._add([keys[at] for at in missing.tolist()], encode, words, threads)
        return slots

    def _add(self, keys: list[Key], encode: Encode, words: Floats, threads: Threads) -> Integers:
        token_ids, char_ids = encode(keys)
        for ids, size in ((token_ids, len(words)), (char_ids, NUM_CHAR_IDS)):
            if ids.size and not 0 <= ids.min() <= ids.max() < size:
                raise IndexError(f"An id is out of range for a table of {size} rows. Is it this model's tokenizer?")
        slots = self._vacate(len(keys))
        self.token_ids[slots], self.vectors[slots], self.last_use[slots] = token_ids, words[token_ids], self.clock
        self.network.embed(slots, self.vectors, np.ascontiguousarray(char_ids, np.int64), self.table, threads)
        for key, slot in zip(keys, slots.tolist(), strict=True):
            is_kept = len(key) <= _LONGEST_KEPT and self.slots.setdefault(key, slot) == slot
            self.keys[slot] = key if is_kept else None
        return slots

    def _vacate(self, count: int) -> Integers:
        filled = len(self.keys)
        slots = np.arange(filled, min(filled + count, self.capacity))
        self.keys += [None] * len(slots)
        if (short := count - len(slots)) == 0:
            return slots
        oldest = np.argpartition(self.last_use[:filled], short - 1)[:short]
        for slot in oldest.tolist():
            if (key := self.keys[slot]) is not None:
                del self.slots[key]
        return np.concatenate([slots, oldest])
