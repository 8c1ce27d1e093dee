"""AdaGrad for GloVe, a pair at a time. Threads share the tables without locks, as in the released program."""

import math
from collections.abc import Callable
from functools import cache

from numpy import float32, ndarray

from hf_reprlearn.ops.jit import kernel
from hf_reprlearn.ops.vectors.rows import dot, load, prefetch, sqrt, store

_AHEAD = 4


@cache
def descent_kernel(size: int) -> Callable[..., float]:
    """Compile the kernel for vectors of this size."""

    @kernel
    def descend(
        word_ids: ndarray,
        context_ids: ndarray,
        log_counts: ndarray,
        weights: ndarray,
        first_rate: float,
        last_rate: float,
        tables: tuple[ndarray, ...],
        squares: tuple[ndarray, ...],
    ) -> float:
        """Take a step for each pair, and return the summed loss.

        `tables` are the word vectors, the context vectors and the biases of each, and `squares` their summed squared
        gradients. As in the released program, the gradient is that of half the loss, and 1 is added to the squares.
        """
        words, contexts, word_biases, context_biases = tables
        word_squares, context_squares, word_bias_squares, context_bias_squares = squares
        count, loss, one = len(word_ids), 0.0, float32(1)
        for pair in range(count):
            i, j = word_ids[min(pair + _AHEAD, count - 1)], context_ids[min(pair + _AHEAD, count - 1)]
            prefetch(words, i, size)
            prefetch(word_squares, i, size)
            prefetch(contexts, j, size)
            prefetch(context_squares, j, size)

            i, j, rate = (
                word_ids[pair],
                context_ids[pair],
                float32(first_rate + (last_rate - first_rate) * pair / count),
            )
            word, context = load(words, i, size), load(contexts, j, size)
            error = dot(word, context) + word_biases[i, 0] + context_biases[j, 0] - log_counts[pair]
            slope = weights[pair] * error
            loss += slope * error

            gradient = slope * context
            total = load(word_squares, i, size) + gradient * gradient
            store(word_squares, i, size, total)
            store(words, i, size, word - (rate * gradient) / sqrt(one + total))

            gradient = slope * word
            total = load(context_squares, j, size) + gradient * gradient
            store(context_squares, j, size, total)
            store(contexts, j, size, context - (rate * gradient) / sqrt(one + total))

            word_bias_squares[i, 0] += slope * slope
            word_biases[i, 0] -= rate * slope / math.sqrt(one + word_bias_squares[i, 0])
            context_bias_squares[j, 0] += slope * slope
            context_biases[j, 0] -= rate * slope / math.sqrt(one + context_bias_squares[j, 0])
        return loss

    return descend
