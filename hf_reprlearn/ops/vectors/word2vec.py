"""Stochastic gradient descent for CBOW, skip-gram and fastText, a word at a time.

Threads share the tables without locks (Hogwild; Recht et al. 2011). Each keeps the input vectors of its current window
in a small ring: a word's vector is read once when the window reaches it, and its change is written once when the
window has passed. For fastText that saves composing a word from its n-grams anew for every neighbour.

As in the released programs, each vector that goes into a mean takes the whole of the mean's step, not its share.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy import float32, ndarray

from hf_reprlearn.ops.jit import kernel
from hf_reprlearn.ops.vectors.rows import LANES, dot, load, prefetch, store, zeros

_LIMIT, _STEPS = 8, 128  # scores are rounded to 1 / 128, between -8 and 8
_SCORES = (np.arange(2 * _LIMIT * _STEPS + 1) + 0.5) / _STEPS - _LIMIT

LOGISTIC = np.stack([1 / (1 + np.exp(_SCORES)), np.logaddexp(0, -_SCORES)], axis=1).astype(float32)
"""For a score s, the step σ(-s) and the loss -log σ(s)."""


@kernel
def _place(score: float) -> int:
    scaled, last = (score + float32(_LIMIT)) * float32(_STEPS), float32(2 * _LIMIT * _STEPS)
    scaled = scaled if scaled < last else last  # also for NaN, which must not become an index
    return int(scaled if scaled > 0 else float32(0))


@cache
def descent_kernel(size: int, averages: bool) -> Callable[..., float]:
    """Compile the kernel for vectors of this size: CBOW's if it `averages` the context, else skip-gram's."""
    width = -(-size // LANES) * LANES

    @kernel
    def descend(
        words: ndarray,
        before: ndarray,
        after: ndarray,
        negatives: ndarray,
        window: int,
        first_rate: float,
        last_rate: float,
        inputs: ndarray,
        outputs: ndarray,
        ngrams: ndarray,
        ngram_offsets: ndarray,
        ngram_rows: ndarray,
        logistic: ndarray,
    ) -> float:
        """Take a step for each word of some `Draws`, and return the summed loss."""
        slots = 1
        while slots <= 2 * window:
            slots *= 2
        ring, entered, wrap = np.zeros((slots, width), float32), np.zeros((slots, width), float32), slots - 1
        count, loss = len(words), 0.0

        for middle in range(-window, count + window):
            if middle + window + 2 < count:
                word = words[middle + window + 2]
                prefetch(inputs, word, size)
                for place in range(ngram_offsets[word], ngram_offsets[word + 1]):
                    prefetch(ngrams, ngram_rows[place], size)

            if middle + window < count:  # a word enters the window
                word = words[middle + window]
                vector = load(inputs, word, size)
                for place in range(ngram_offsets[word], ngram_offsets[word + 1]):
                    vector += load(ngrams, ngram_rows[place], size)
                vector = (float32(1) / float32(1 + ngram_offsets[word + 1] - ngram_offsets[word])) * vector
                store(ring, (middle + window) & wrap, width, vector)
                store(entered, (middle + window) & wrap, width, vector)

            if 0 <= middle < count and before[middle] + after[middle]:
                rate = float32(first_rate + (last_rate - first_rate) * middle / count)
                start, contexts = middle - before[middle], before[middle] + after[middle]
                mean, mean_step, lost, following = zeros(size), zeros(size), float32(0), min(middle + 1, count - 1)
                if averages:
                    for context in range(start, start + contexts):
                        mean += load(ring, (context + (context >= middle)) & wrap, width)
                    mean = (float32(1) / float32(contexts)) * mean

                for number in range(-1, negatives.shape[1]):  # the word itself, then its negatives
                    prefetch(outputs, words[following] if number < 0 else negatives[following, number], size)
                    target = words[middle] if number < 0 else negatives[middle, number]
                    if number >= 0 and target == words[middle]:
                        continue
                    sign = float32(1) if number < 0 else float32(-1)
                    output, output_step = load(outputs, target, size), zeros(size)
                    if averages:
                        index = _place(sign * dot(mean, output))
                        step, lost = sign * rate * logistic[index, 0], lost + logistic[index, 1]
                        mean_step += step * output
                        output_step = step * mean
                    else:
                        for context in range(start, start + contexts):
                            slot = (context + (context >= middle)) & wrap
                            vector = load(ring, slot, width)
                            index = _place(sign * dot(vector, output))
                            step, lost = sign * rate * logistic[index, 0], lost + logistic[index, 1]
                            store(ring, slot, width, vector + step * output)
                            output_step += step * vector
                    store(outputs, target, size, output + output_step)

                if averages:
                    for context in range(start, start + contexts):
                        slot = (context + (context >= middle)) & wrap
                        store(ring, slot, width, load(ring, slot, width) + mean_step)
                loss += float(lost)

            if middle >= window:  # a word leaves the window
                word, slot = words[middle - window], (middle - window) & wrap
                change = load(ring, slot, width) - load(entered, slot, width)
                store(inputs, word, size, load(inputs, word, size) + change)
                for place in range(ngram_offsets[word], ngram_offsets[word + 1]):
                    store(ngrams, ngram_rows[place], size, load(ngrams, ngram_rows[place], size) + change)
        return loss

    return descend
