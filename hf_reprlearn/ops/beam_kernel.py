"""The CPU kernel of `beam_attention`, which describes its arrays."""

import numpy as np
from numpy import ndarray

from hf_reprlearn.ops.jit import vectorised_kernel


@vectorised_kernel
def attend(queries: ndarray, table: ndarray, allowed: ndarray, outputs: ndarray) -> None:
    """Fill `outputs`. Slots are taken four at a time, so that the loops over a head's width have enough to do."""
    texts, _, heads, _, width = table.shape
    beams, slots, scale = len(queries) // texts, allowed.shape[2], np.float32(width**-0.5)
    seen, weights = np.zeros(slots + 4, np.uint64), np.zeros(slots + 4, np.float32)
    for row in range(len(queries)):
        text, beam, count = row // beams, row % beams % allowed.shape[1], 0
        for slot in range(slots):
            seen[count] = slot
            count += allowed[text, beam, slot]
        seen[count] = seen[count + 1] = seen[count + 2] = seen[0]  # these fill the last four, and get no weight
        for head in range(heads):
            query, output = queries[row, head * width :], outputs[row, head * width :]
            keys, values, highest = table[text, 0, head], table[text, 1, head], np.float32(-np.inf)
            for at in range(0, count, 4):
                first, second, third, fourth = seen[at], seen[at + 1], seen[at + 2], seen[at + 3]
                a = b = c = d = np.float32(0)
                for k in range(width):
                    a += query[k] * keys[first, k]
                    b += query[k] * keys[second, k]
                    c += query[k] * keys[third, k]
                    d += query[k] * keys[fourth, k]
                weights[at], weights[at + 1], weights[at + 2], weights[at + 3] = a, b, c, d
                highest = max(highest, a, b, c, d)
            total = np.float32(0)
            for at in range(count):
                weights[at] = np.exp((weights[at] - highest) * scale)
                total += weights[at]
            weights[count] = weights[count + 1] = weights[count + 2] = 0
            for k in range(width):
                output[k] = 0
            for at in range(0, count, 4):
                first, second, third, fourth = seen[at], seen[at + 1], seen[at + 2], seen[at + 3]
                a, b = weights[at] / total, weights[at + 1] / total
                c, d = weights[at + 2] / total, weights[at + 3] / total
                for k in range(width):
                    output[k] += a * values[first, k] + b * values[second, k]
                    output[k] += c * values[third, k] + d * values[fourth, k]
