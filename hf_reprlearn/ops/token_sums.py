"""CPU kernels that add up the vectors of each text's tokens, without padding, and scale the sum to length 1.

`find_pieces` finds the tokens, for the ASCII words of a WordPiece vocabulary (Wu et al. 2016, section 4.1),
since a general tokenizer would take much longer than the sums. The reference is the tokenizer, and then the
forward pass of a model that takes the mean.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.ops.jit import kernel, vectorised_kernel

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]

SPACE, PUNCTUATION, LETTER, FOREIGN = range(4)
"""The kinds of bytes. A word that has a `FOREIGN` one is left to the tokenizer."""

_PRIME, _MIXER = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)
_FIRST, _LATER = np.uint64(0xCBF29CE484222325), np.uint64(0x84222325CBF29CE5)  # hashes of the empty piece


class WordPieces(NamedTuple):
    """A WordPiece vocabulary, as a hash table with linear probing.

    A piece is known by its 64-bit FNV-1a hash alone. A string is mistaken for a piece once in about 10^14 look-ups.

    Attributes:
        kinds: The kind of each byte, `(256,)`.
        normal: What the normalizer makes of each byte, `(256,)`.
        hashes: `(slots,)`, with 0 in a free slot. The number of slots is a power of two.
        ids: The token in each slot.
        unknown_id: The token of a word that cannot be spelt.
        longest_word: A word of more characters is unknown.
        special_ids: The tokens that every text gets, such as [CLS].
    """

    kinds: Bytes
    normal: Bytes
    hashes: Hashes
    ids: NDArray[np.int32]
    unknown_id: int
    longest_word: int
    special_ids: Integers


@kernel
def _slot(hashes: Hashes, code: Any) -> Any:
    """Return the slot that holds this hash, or else the free one where it belongs."""
    last = np.uint64(len(hashes) - 1)
    slot = (code * _MIXER >> np.uint64(40)) & last
    while hashes[slot] != code and hashes[slot] != 0:
        slot = (slot + np.uint64(1)) & last
    return slot


@kernel
def insert_pieces(pieces: WordPieces, data: Bytes, edges: Integers, ids: Integers, is_first: bool) -> None:
    """Add the pieces that lie between the `edges` of `data`: those that begin a word, or those that go on with one."""
    for number in range(len(ids)):
        code = _FIRST if is_first else _LATER
        for byte in data[edges[number] : edges[number + 1]]:
            code = (code ^ np.uint64(byte)) * _PRIME
        slot = _slot(pieces.hashes, code)
        pieces.hashes[slot], pieces.ids[slot] = code, ids[number]


@kernel
def find_pieces(pieces: WordPieces, data: Bytes, edges: Integers) -> tuple[Integers, Integers, NDArray[np.bool_]]:
    """Tokenize the texts between the `edges` of `data`, each of which ends in a space.

    Returns:
        The tokens, the edges between the texts' tokens, and which texts are finished. The others have words with a
        foreign byte, and get no special tokens. All else in them is overwritten with spaces, and what is left has to
        go through the tokenizer.
    """
    kinds, normal, hashes, piece_ids, unknown_id, longest, special_ids = pieces
    texts, count = len(edges) - 1, 0
    ids = np.empty(len(data) + texts * len(special_ids), np.int64)  # a piece has a byte or more
    id_edges, is_finished = np.zeros(texts + 1, np.int64), np.ones(texts, np.bool_)
    for text in range(texts):
        at = edges[text]
        counted, opening, blanked = count, at, at  # `counted` tokens come before the word that begins at `opening`
        while at < edges[text + 1]:
            start, byte = at, data[np.uint64(at)]
            kind = kinds[byte]
            at += 1
            if kind == SPACE:
                opening, counted = at, count
            elif kind == FOREIGN:
                while kinds[data[at]] != SPACE:
                    at += 1
                _blank(kinds, data, blanked, opening)
                is_finished[text], count, blanked = False, counted, at
            else:
                code = (_FIRST ^ np.uint64(normal[byte])) * _PRIME
                while kind == LETTER and kinds[data[np.uint64(at)]] == LETTER:
                    code = (code ^ np.uint64(normal[data[np.uint64(at)]])) * _PRIME
                    at += 1
                slot = _slot(hashes, code)
                if hashes[slot] != 0 and at - start <= longest:
                    ids[np.uint64(count)] = piece_ids[slot]
                    count += 1
                    continue
                before, code = count, _FIRST
                while start < at and at - start <= longest:
                    reached, slot = _longest_piece(hashes, normal, data, start, at, code)
                    if reached == start:
                        break
                    ids[count] = piece_ids[slot]
                    start, code = reached, _LATER
                    count += 1
                if start < at:
                    ids[before] = unknown_id
                    count = before + 1
        if is_finished[text]:
            for special in special_ids:
                ids[count] = special
                count += 1
        else:
            _blank(kinds, data, blanked, at)
        id_edges[text + 1] = count
    return ids[:count].copy(), id_edges, is_finished


@kernel
def _longest_piece(hashes: Hashes, normal: Bytes, data: Bytes, start: int, end: int, code: Any) -> tuple[int, Any]:
    """Return where the longest piece from `start` on ends, and its slot. If there is none, it ends at `start`."""
    reached, found = start, np.uint64(0)
    for at in range(start, end):
        code = (code ^ np.uint64(normal[data[np.uint64(at)]])) * _PRIME
        slot = _slot(hashes, code)
        if hashes[slot] != 0:
            reached, found = at + 1, slot
    return reached, found


@kernel
def _blank(kinds: Bytes, data: Bytes, start: int, end: int) -> None:
    for at in range(start, end):
        if kinds[data[at]] != SPACE:
            data[at] = ord(" ")


@vectorised_kernel
def sum_rows(
    sums: Floats, table: Floats, ids: Integers, edges: Integers, adds: bool, scales: NDArray[np.bool_]
) -> None:
    """Give each row of `sums` the sum of the rows of `table` whose `ids` lie between two `edges`.

    With `adds` that is added to what the row holds. The rows that are marked in `scales` are then scaled to length 1.
    """
    width = table.shape[1]
    for text in range(len(sums)):
        first, end = edges[text], edges[text + 1]
        if not adds:
            for at in range(width):
                sums[text, at] = 0
        while first < end:
            a = ids[first]
            if first + 4 <= end:  # four rows in one pass
                b, c, d = ids[first + 1], ids[first + 2], ids[first + 3]
                for at in range(width):
                    sums[text, at] += (table[a, at] + table[b, at]) + (table[c, at] + table[d, at])
                first += 4
            else:
                for at in range(width):
                    sums[text, at] += table[a, at]
                first += 1
        if scales[text]:
            square = np.float32(0)
            for at in range(width):
                square += sums[text, at] * sums[text, at]
            factor = np.float32(1 / math.sqrt(square) if square != 0 else 1)
            for at in range(width):
                sums[text, at] *= factor
