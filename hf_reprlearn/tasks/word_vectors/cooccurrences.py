"""GloVe's co-occurrence counts (Pennington et al. 2014, section 4.2), in memory that does not grow with the corpus.

Each block of text is counted alone. Its pairs are dealt by a hash to files that each fit in memory, where the counts of
all blocks are added up. A hash knows nothing of a word, so shuffling within each file shuffles the whole.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from hf_reprlearn.data.record_file import RecordFile

PAIRS_IN_MEMORY = 4_000_000
PAIR = np.dtype([("input_ids", np.int32), ("context_ids", np.int32), ("labels", np.float32)])

_PARTIAL = np.dtype([("key", np.int64), ("count", np.float32)])
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


class RandomPairs(NamedTuple):
    """Extra pairs of words, drawn in proportion to `weights`, `(vocab_size,)`. Each adds 0.1 to a pair's count."""

    number: int
    weights: NDArray[np.floating]


def count_cooccurrences(
    tokens: RecordFile,
    vocab_size: int,
    boundary: int,
    window: int,
    seed: int,
    random_pairs: RandomPairs | None = None,
    pairs_in_memory: int = PAIRS_IN_MEMORY,
) -> RecordFile:
    """Return each ordered pair of words with its count, in random order. A neighbour at distance d counts 1 / d.

    `tokens` has the field `input_ids`, and no window crosses the id `boundary`.
    """
    block_size, extra = max(pairs_in_memory // window, 1), random_pairs.number if random_pairs else 0
    parts = [RecordFile(_PARTIAL) for _ in range(-(-len(tokens) // block_size) + -(-extra // pairs_in_memory))]
    pairs, random = RecordFile(PAIR), np.random.default_rng(seed)
    with tqdm(desc="Counting pairs", total=2 * len(parts), leave=False, disable=None) as progress:
        for block in tokens.blocks(block_size, overlap=window):
            _deal(_count_block(block["input_ids"], block_size, vocab_size, boundary, window), parts)
            progress.update()
        while random_pairs and extra > 0:
            _deal(_draw_block(min(extra, pairs_in_memory), random_pairs.weights, random), parts)
            extra -= pairs_in_memory
            progress.update()
        while parts:
            part = parts.pop()
            records = part.read([0], len(part))[0]
            keys, places = np.unique(records["key"], return_inverse=True)
            both_ways = _mirrored(*np.divmod(keys, vocab_size), np.bincount(places, records["count"], len(keys)))
            pairs.append(both_ways[random.permutation(len(both_ways))])
            progress.update()
    return pairs


def _count_block(ids: NDArray[np.int32], firsts: int, vocab_size: int, boundary: int, window: int) -> NDArray[np.void]:
    """Count the pairs that begin in `ids[:firsts]`. A pair's key is lower id * vocab_size + higher id."""
    sentence, is_word = np.cumsum(ids == boundary), ids != boundary
    found = [np.empty(0, np.int64)]
    for distance in range(1, min(window + 1, len(ids))):
        left = slice(0, min(firsts, len(ids) - distance))
        right = slice(distance, distance + left.stop)
        together = (sentence[left] == sentence[right]) & is_word[left]
        first, second = ids[left][together].astype(np.int64), ids[right][together]
        found.append((np.minimum(first, second) * vocab_size + np.maximum(first, second)) * window + distance - 1)
    keys, gaps = np.divmod(np.sort(np.concatenate(found)), window)  # sorting plain numbers is far faster than argsort
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    records = np.empty(len(starts), _PARTIAL)
    records["key"], records["count"] = keys[starts], np.add.reduceat(1 / (gaps + 1), starts)
    return records


def _draw_block(number: int, weights: NDArray[np.floating], random: np.random.Generator) -> NDArray[np.void]:
    draws = random.multinomial(2 * number, weights.astype(np.float64) / weights.sum(dtype=np.float64))
    words = random.permutation(np.arange(len(weights)).repeat(draws)).reshape(2, number)
    records = np.empty(number, _PARTIAL)
    records["key"], records["count"] = words.min(0) * len(weights) + words.max(0), 0.1
    return records


def _deal(records: NDArray[np.void], parts: list[RecordFile]) -> None:
    numbers = ((records["key"].astype(np.uint64) * _MIXER >> np.uint64(32)) % np.uint64(len(parts))).astype(np.int64)
    order = numbers.astype(np.min_scalar_type(len(parts))).argsort(kind="stable")
    ends = np.bincount(numbers, minlength=len(parts)).cumsum()
    for part, share in zip(parts, np.split(records[order], ends[:-1]), strict=True):
        part.append(share)


def _mirrored(lower: NDArray[np.int64], higher: NDArray[np.int64], counts: NDArray[Any]) -> NDArray[np.void]:
    """Return each pair in both orders. A word paired with itself appears once, with twice its count."""
    differ = lower != higher
    pairs = np.empty(len(lower) + differ.sum(), PAIR)
    pairs["input_ids"] = np.concatenate([lower, higher[differ]])
    pairs["context_ids"] = np.concatenate([higher, lower[differ]])
    pairs["labels"] = np.concatenate([counts * (2 - differ), counts[differ]])
    return pairs
