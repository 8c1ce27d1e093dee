"""AdamW for a table of vectors, at a cost that follows the rows which have a gradient.

Under AdamW a row without a gradient still moves: its moments m and v shrink by beta1 and beta2 at each step, and its
value p becomes (1 - lr * weight_decay) * p - w * m / (c * sqrt(v) + eps), where the numbers w and c depend only on the
steps. So a row is kept as it was after its last gradient, with five numbers that sum up the steps since:

    p_now = SHRINK * p - m / (sqrt(v) / OVER_ROOT + eps / OVER_EPS),    OVER_ROOT = sum(w / c),    OVER_EPS = sum(w)

This is exact where sqrt(v) is far above or far below eps. In between, the error is at most a quarter of the squared
relative spread of c over the steps in which m fades. With the usual betas that is 1% of the drift at step 20, and it
falls with the square of the step. Lazy Adam, which leaves such rows where they are, would learn another model.
"""

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.ops.jit import kernel

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]

# The rows of `idle`, which is (5, rows). FIRST and SECOND are the factors of m and of sqrt(v).
SHRINK, FIRST, SECOND, OVER_ROOT, OVER_EPS = range(5)
NO_IDLE_STEPS = np.array([1, 1, 1, 0, 0], np.float32)
_NEGLIGIBLE = np.float32(1e-15)  # Smaller factors would lead to denormal numbers, which are slow.


@kernel
def catch_up(ids: Ids, values: Floats, first: Floats, second: Floats, idle: Floats, eps: float, out: Floats) -> None:
    """Write the present value of these rows into the same rows of `out`, which may be `values`."""
    for row in ids:
        shrink, over_root, over_eps = idle[SHRINK, row], idle[OVER_ROOT, row], idle[OVER_EPS, row]
        ratio = np.float32(eps * over_root / over_eps if over_eps > 0 else 1)
        for column in range(values.shape[1]):
            drift = over_root * first[row, column] / (np.sqrt(second[row, column]) + ratio)
            out[row, column] = shrink * values[row, column] - drift


@kernel
def step(
    ids: Ids,
    gradients: Floats,
    values: Floats,
    first: Floats,
    second: Floats,
    idle: Floats,
    settings: tuple[float, float, float, float, float, float],
) -> None:
    """Take a step in place, with the `gradients` of distinct rows.

    The `settings` are the number of this step from 1, the learning rate, beta1, beta2, eps and the weight decay.
    """
    count, rate, beta1, beta2, eps, weight_decay = settings
    catch_up(ids, values, first, second, idle, eps, values)
    size, root = np.float32(rate / (1 - beta1**count)), np.float32(np.sqrt(1 - beta2**count))
    shrink, new_first, new_second = np.float32(1 - rate * weight_decay), np.float32(1 - beta1), np.float32(1 - beta2)
    for index, row in enumerate(ids):
        old_first, old_second = np.float32(beta1 * idle[FIRST, row]), np.float32(beta2 * idle[SECOND, row] ** 2)
        for column in range(values.shape[1]):
            gradient = gradients[index, column]
            first[row, column] = m = old_first * first[row, column] + new_first * gradient
            second[row, column] = v = old_second * second[row, column] + new_second * gradient * gradient
            values[row, column] = shrink * values[row, column] - size * m / (np.sqrt(v) / root + np.float32(eps))
    for row in range(idle.shape[1]):
        idle[SHRINK, row] *= shrink
        idle[FIRST, row] = beta1 * idle[FIRST, row] if idle[FIRST, row] > _NEGLIGIBLE else 0
        idle[SECOND, row] = max(np.sqrt(beta2) * idle[SECOND, row], _NEGLIGIBLE)
        weight = size * idle[FIRST, row]
        idle[OVER_ROOT, row] = shrink * idle[OVER_ROOT, row] + weight * root / idle[SECOND, row]
        idle[OVER_EPS, row] = shrink * idle[OVER_EPS, row] + weight
    for row in ids:
        for factor in range(len(idle)):
            idle[factor, row] = NO_IDLE_STEPS[factor]
