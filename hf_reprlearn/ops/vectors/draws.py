"""What is left to chance in word2vec: which words are dropped, how far each window reaches, and the negatives."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from hf_reprlearn.ops.jit import kernel

_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)


class Draws(NamedTuple):
    """The kept words in order, each with its context words `before` and `after` it, and its row of `negatives`."""

    words: ndarray
    before: ndarray
    after: ndarray
    negatives: ndarray


class Sampler:
    """Draws for rows of token ids.

    Args:
        keep: The chance that each id is kept: 0 for what is not a word, and -1 for the id that ends a sentence.
        noise: The chance that a negative is each id.
    """

    def __init__(self, keep: ndarray, noise: ndarray, window: int, num_negatives: int) -> None:
        self.keep = np.asarray(keep, np.float32)
        self.window = window
        self.num_negatives = num_negatives
        self.aliases = np.empty((len(noise), 2), np.uint32)
        _fill_aliases(np.asarray(noise, np.float64) * (len(noise) / noise.sum(dtype=np.float64)), self.aliases)

    def __call__(self, ids: ndarray, random: np.random.Generator) -> Draws:
        """`ids` is `(rows, length)`. No window leaves its row."""
        words, before, after = np.empty((3, ids.size), np.int32)
        count = _subsample(ids, self.keep, random.random(ids.shape, np.float32), words, before, after)
        sizes = random.integers(1, self.window + 1, count, np.int32)
        negatives = np.empty((count, self.num_negatives), np.int32)
        _draw_negatives(random.bit_generator.random_raw(negatives.size), self.aliases, negatives.reshape(-1))
        return Draws(words[:count], np.minimum(before[:count], sizes), np.minimum(after[:count], sizes), negatives)


@kernel
def _subsample(ids: ndarray, keep: ndarray, chances: ndarray, words: ndarray, before: ndarray, after: ndarray) -> int:
    """List the kept words, with the number of others before and after each in its sentence, and count them."""
    count = first = 0
    for row in range(ids.shape[0]):
        for column in range(ids.shape[1] + 1):
            if column < ids.shape[1] and keep[ids[row, column]] >= 0:
                words[count] = ids[row, column]
                count += chances[row, column] < keep[ids[row, column]]
            else:
                for place in range(first, count):
                    before[place], after[place] = place - first, count - 1 - place
                first = count
    return count


@kernel
def _fill_aliases(shares: ndarray, aliases: ndarray) -> None:
    """Walker's alias method. Id i stands for itself with a chance of `aliases[i, 0] / 2**32`, else for `aliases[i, 1]`.

    `shares` have a mean of 1. Each that is short of 1 is topped up from one that is over.
    """
    short, over = np.empty(len(shares), np.int64), np.empty(len(shares), np.int64)
    shorts = overs = 0
    for index in range(len(shares)):
        aliases[index, 0], aliases[index, 1] = 0, index
        if shares[index] < 1:
            short[shorts], shorts = index, shorts + 1
        else:
            over[overs], overs = index, overs + 1
    while shorts and overs:
        shorts -= 1
        taker, giver = short[shorts], over[overs - 1]
        aliases[taker, 0], aliases[taker, 1] = shares[taker] * 2.0**32, giver
        shares[giver] -= 1 - shares[taker]
        if shares[giver] < 1:
            short[shorts], shorts, overs = giver, shorts + 1, overs - 1


@kernel
def _draw_negatives(bits: ndarray, aliases: ndarray, negatives: ndarray) -> None:
    for place in range(len(bits)):
        index = np.uint32(((bits[place] >> _HALF) * np.uint64(len(aliases))) >> _HALF)
        alias = aliases[index, 1]
        negatives[place] = index if (bits[place] & _LOW) < aliases[index, 0] else alias
