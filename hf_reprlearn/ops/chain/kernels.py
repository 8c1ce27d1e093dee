"""The chain's recursions as single-threaded numba loops, in float64. Nothing here checks bounds.

Sequences lie end to end: sequence `row` is the tokens `offsets[row]` up to `offsets[row + 1]`, and is never empty.
`unary` (tokens, tags) holds the emissions with the start and end scores added in. Where `tags` (tokens,) is not
negative, only paths through that tag count.

Callers allocate every array, and the loops index scalars only, because anything else multiplies the time to compile.

The backward kernels need no beta. Given the next tag j, the tag here is i with probability
alpha[i] * exp(transitions[i, j]) / incoming[j], where `incoming` is the sum of that product over i. So marginals can be
passed back from the last token, and as they lie between 0 and 1 nothing that matters is lost to underflow.
"""

import math

from numpy import ndarray

from hf_reprlearn.ops.jit import kernel, vectorised_kernel

LOG_FLOOR = -200.0
"""The scaled recursion multiplies three factors at most. If each is zero or above exp(-200), none underflows."""

_FLOOR = math.exp(LOG_FLOOR)


@vectorised_kernel
def scaled_forward(
    unary: ndarray,
    arriving: ndarray,
    tags: ndarray,
    offsets: ndarray,
    alpha: ndarray,
    incoming: ndarray,
    log_z: ndarray,
) -> None:
    """Run the forward recursion on probabilities, rescaled at each token to sum to one.

    `arriving` (to, from) holds exponentiated transitions, each zero or between exp(LOG_FLOOR) and one. Fills `alpha`
    and `incoming`, both (tokens, tags), and `log_z` (rows,). A row gets NaN, and must be redone in log space, as soon
    as any possible state falls below the floor: however small it is now, it may lie on the only path that survives.
    """
    size = unary.shape[1]
    for row in range(len(log_z)):
        total, sound = 0.0, True
        for t in range(offsets[row], offsets[row + 1]):
            tag, opening = tags[t], t == offsets[row]
            top = -math.inf
            for j in range(size):
                score = unary[t, j] if tag < 0 or tag == j else -math.inf
                top = score if score > top else top
                alpha[t, j] = score
                mass = 1.0 if opening else 0.0
                if not opening and score != -math.inf:
                    for i in range(size):
                        mass += alpha[t - 1, i] * arriving[j, i]
                incoming[t, j] = mass
            norm = 0.0
            for j in range(size):
                score, mass = alpha[t, j], 0.0
                if score != -math.inf:
                    sound &= score - top >= LOG_FLOOR
                    mass = incoming[t, j] * math.exp(score - top)
                alpha[t, j] = mass
                norm += mass
            scale = 1.0 / norm
            for j in range(size):
                alpha[t, j] *= scale
                sound &= (alpha[t, j] >= _FLOOR) | (alpha[t, j] == 0.0)
            total += top + math.log(norm)
            if not sound:
                break
        log_z[row] = total if sound else math.nan


@vectorised_kernel
def scaled_backward(
    alpha: ndarray,
    incoming: ndarray,
    leaving: ndarray,
    offsets: ndarray,
    weights: ndarray,
    marginals: ndarray,
    pairs: ndarray,
    here: ndarray,
) -> None:
    """Add each row's marginals, times its weight, to `marginals` (tokens, tags). Rows of weight zero are not read.

    `leaving` (from, to) is the transpose of `arriving`. What is added to `pairs` (from, to) becomes the weighted count
    of each transition once it is multiplied by `leaving`. `here` (2, tags) is working space.
    """
    size = alpha.shape[1]
    for row in range(len(weights)):
        weight = weights[row]
        if weight == 0.0:
            continue
        last = offsets[row + 1] - 1
        for i in range(size):
            here[0, i] = alpha[last, i]
            marginals[last, i] += weight * alpha[last, i]
        for t in range(last - 1, offsets[row] - 1, -1):
            for j in range(size):
                here[1, j] = here[0, j] / incoming[t + 1, j] if here[0, j] != 0.0 else 0.0
            for i in range(size):
                mass, onward = alpha[t, i], 0.0
                if mass != 0.0:
                    weighted = weight * mass
                    for j in range(size):
                        ratio = here[1, j]
                        onward += leaving[i, j] * ratio
                        pairs[i, j] += weighted * ratio
                here[0, i] = mass * onward
                marginals[t, i] += weight * here[0, i]


@kernel
def log_forward(
    unary: ndarray,
    transitions: ndarray,
    tags: ndarray,
    offsets: ndarray,
    rows: ndarray,
    alpha: ndarray,
    incoming: ndarray,
    log_z: ndarray,
) -> None:
    """Redo `rows` of `scaled_forward` in log space, where any score is safe. `alpha` and `incoming` become logs."""
    size = unary.shape[1]
    for row in rows:
        total = 0.0
        for t in range(offsets[row], offsets[row + 1]):
            for j in range(size):
                incoming[t, j] = 0.0
                if tags[t] >= 0 and tags[t] != j:
                    incoming[t, j] = alpha[t, j] = -math.inf
                    continue
                if t > offsets[row]:
                    top = -math.inf
                    for i in range(size):
                        score = alpha[t - 1, i] + transitions[i, j]
                        top = score if score > top else top
                    norm = 0.0
                    for i in range(size):
                        score = alpha[t - 1, i] + transitions[i, j]
                        if score != -math.inf:
                            norm += math.exp(score - top)
                    incoming[t, j] = top + math.log(norm)
                alpha[t, j] = incoming[t, j] + unary[t, j]

            top = -math.inf
            for j in range(size):
                top = alpha[t, j] if alpha[t, j] > top else top
            norm = 0.0
            for j in range(size):
                if alpha[t, j] != -math.inf:
                    alpha[t, j] -= top
                    norm += math.exp(alpha[t, j])
            log_norm = math.log(norm)
            total += top + log_norm
            if norm != 0.0:
                for j in range(size):
                    alpha[t, j] -= log_norm
        log_z[row] = total


@kernel
def log_backward(
    alpha: ndarray,
    incoming: ndarray,
    transitions: ndarray,
    offsets: ndarray,
    weights: ndarray,
    marginals: ndarray,
    counts: ndarray,
    here: ndarray,
) -> None:
    """Do the work of `scaled_backward` after `log_forward`. `counts` (from, to) gets the weighted counts themselves."""
    size = alpha.shape[1]
    for row in range(len(weights)):
        weight = weights[row]
        if weight == 0.0:
            continue
        last = offsets[row + 1] - 1
        for i in range(size):
            here[0, i] = math.exp(alpha[last, i])
        for t in range(last, offsets[row] - 1, -1):
            for i in range(size):
                here[1, i] = here[0, i]
                marginals[t, i] += weight * here[1, i]
                here[0, i] = 0.0
            if t == offsets[row]:
                break
            for j in range(size):
                if here[1, j] != 0.0:
                    for i in range(size):
                        pair = here[1, j] * math.exp(alpha[t - 1, i] + transitions[i, j] - incoming[t, j])
                        here[0, i] += pair
                        counts[i, j] += weight * pair


@kernel
def log_pass_back(
    alpha: ndarray, incoming: ndarray, transitions: ndarray, offsets: ndarray, totals: ndarray, counts: ndarray
) -> None:
    """Run the backward pass of `log_forward` for a gradient that reaches log alpha at every token.

    `totals` (tokens, tags) arrives as that gradient, and becomes that of `unary`. That of the transitions is added to
    `counts` (from, to).
    """
    size = alpha.shape[1]
    for row in range(len(offsets) - 1):
        for t in range(offsets[row + 1] - 1, offsets[row], -1):
            for j in range(size):
                if totals[t, j] != 0.0:
                    for i in range(size):
                        pair = totals[t, j] * math.exp(alpha[t - 1, i] + transitions[i, j] - incoming[t, j])
                        totals[t - 1, i] += pair
                        counts[i, j] += pair


@kernel
def viterbi(unary: ndarray, arriving: ndarray, offsets: ndarray, path: ndarray) -> None:
    """Fill `path` (tokens,) with the best tags, given transitions `arriving` (to, from). Ties go to the lower tag.

    `unary` is overwritten with the score of the best prefix. No back-pointers are stored: a bare maximum is faster,
    and only one pointer for each token is ever followed.
    """
    size = unary.shape[1]
    for row in range(len(offsets) - 1):
        first, last = offsets[row], offsets[row + 1] - 1
        for t in range(first + 1, last + 1):
            for j in range(size):
                top = -math.inf
                for i in range(size):
                    score = unary[t - 1, i] + arriving[j, i]
                    top = score if score > top else top
                unary[t, j] += top
        for t in range(last, first - 1, -1):
            top, winner = -math.inf, 0
            for i in range(size):
                score = unary[t, i] if t == last else unary[t, i] + arriving[path[t + 1], i]
                if score > top:
                    top, winner = score, i
            path[t] = winner


@kernel
def list_viterbi(
    unary: ndarray,
    transitions: ndarray,
    offsets: ndarray,
    best: ndarray,
    pointers: ndarray,
    heads: ndarray,
    paths: ndarray,
    totals: ndarray,
) -> None:
    """Write the n best paths to `paths` (n, tokens) and their scores to `totals` (rows, n), which arrives as -inf.

    Each tag keeps a sorted list of its n best prefixes, made by merging the lists of the token before; one step past
    the last token merges them into the answer. A path that does not exist is left as it is. Working space: `best`
    (2, tags, n), `pointers` (longest + 1, tags, n) and `heads` (tags,).
    """
    size, n = unary.shape[1], totals.shape[1]
    for row in range(len(offsets) - 1):
        first, length = offsets[row], offsets[row + 1] - offsets[row]
        for j in range(size):
            for rank in range(n):
                best[0, j, rank] = unary[first, j] if rank == 0 else -math.inf
        for t in range(1, length + 1):
            now, before, closing = t % 2, (t - 1) % 2, t == length
            for j in range(1 if closing else size):
                for i in range(size):
                    heads[i] = 0
                for rank in range(n):
                    top, winner = -math.inf, 0
                    for i in range(size):
                        score = best[before, i, heads[i]] + (0.0 if closing else transitions[i, j])
                        if score > top:
                            top, winner = score, i
                    best[now, j, rank] = top if closing else top + unary[first + t, j]
                    pointers[t, j, rank] = winner * n + heads[winner]
                    heads[winner] += 1
        for rank in range(n):
            if best[length % 2, 0, rank] > -math.inf:
                totals[row, rank] = best[length % 2, 0, rank]
                state = rank
                for t in range(length, 0, -1):
                    state = pointers[t, state // n, state % n]
                    paths[rank, first + t - 1] = state // n
