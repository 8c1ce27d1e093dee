"""The linear-chain CRF of Lafferty et al. 2001, written to be read: one sequence, no mask, gradients by autograd.

    score(y) = start[y_1] + sum_t emissions[t, y_t] + sum_t transitions[y_{t-1}, y_t] + end[y_T]
    p(y) = exp(score(y)) / Z,  where Z sums exp(score) over every path

The paper multiplies one matrix of exponentiated scores for each position, and pads the sequence with start and stop
states. Here the products are taken in log space, where they cannot overflow, and those states are the vectors `start`
and `end`. Partial labels and the n best paths are additions.

`scores.emissions` is (length, tags) throughout.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from hf_reprlearn.ops.chain.scores import UNKNOWN_INDEX, Scores


def log_sum_exp(scores: Tensor, dim: int) -> Tensor:
    """`torch.logsumexp`, but with a gradient of zero instead of NaN where every term is -inf."""
    impossible = scores.isneginf().all(dim)
    return scores.masked_fill(impossible.unsqueeze(dim), 0).logsumexp(dim).masked_fill(impossible, -math.inf)


def forward_scores(scores: Scores) -> Tensor:
    """Return log alpha, (length, tags): the total of the prefixes that end in each tag, its emission included."""
    alpha = [scores.start + scores.emissions[0]]
    for emission in scores.emissions[1:]:
        alpha.append(log_sum_exp(alpha[-1][:, None] + scores.transitions, dim=0) + emission)
    return torch.stack(alpha)


def backward_scores(scores: Scores) -> Tensor:
    """Return log beta, (length, tags): the total of the suffixes that follow each tag."""
    beta = [scores.end]
    for emission in scores.emissions[1:].flip(0):
        beta.append(log_sum_exp(scores.transitions + emission + beta[-1], dim=1))
    return torch.stack(beta[::-1])


def log_partition(scores: Scores) -> Tensor:
    """Return log Z. An empty sequence has one path, whose score is zero."""
    if len(scores.emissions) == 0:
        return scores.emissions.sum()
    return log_sum_exp(forward_scores(scores)[-1] + scores.end, dim=0)


def log_likelihood(scores: Scores, tags: Sequence[int]) -> Tensor:
    """Return the log of the total probability of the paths that agree with `tags`: one path, if none is unknown."""
    disagrees = torch.zeros_like(scores.emissions, dtype=torch.bool)
    for position, tag in enumerate(tags):
        if tag != UNKNOWN_INDEX:
            disagrees[position] = True
            disagrees[position, tag] = False
    agreeing = log_partition(scores._replace(emissions=scores.emissions.masked_fill(disagrees, -math.inf)))
    if agreeing.isneginf():
        return agreeing
    return agreeing - log_partition(scores)


def log_marginals(scores: Scores) -> Tensor:
    """Return log p(y_t = tag) = log alpha + log beta - log Z, as (length, tags); -inf if no path is possible."""
    log_z = log_partition(scores)
    if len(scores.emissions) == 0 or log_z.isneginf():
        return torch.full_like(scores.emissions, -math.inf)
    return forward_scores(scores) + backward_scores(scores) - log_z


def marginals(scores: Scores) -> Tensor:
    """Return p(y_t = tag), as (length, tags); zeros if no path is possible."""
    return log_marginals(scores).exp()


def nbest(scores: Scores, n: int) -> list[tuple[list[int], float]]:
    """Return up to `n` possible paths with their log-probabilities, best first. For n = 1 this is Viterbi's algorithm.

    A prefix of one of the n best paths is among the n best prefixes that end in the same tag, so only those are kept.
    """
    emissions, transitions, start, end = (tensor.tolist() for tensor in scores)
    if not emissions:
        return [([], 0.0)]

    def best(candidates: list[tuple[list[int], float]]) -> list[tuple[list[int], float]]:
        return sorted((pair for pair in candidates if pair[1] > -math.inf), key=lambda pair: -pair[1])[:n]

    tags = range(len(start))
    prefixes = [([tag], start[tag] + emissions[0][tag]) for tag in tags]
    for emission in emissions[1:]:
        extended = []
        for tag in tags:
            extended += best(
                [([*path, tag], score + transitions[path[-1]][tag] + emission[tag]) for path, score in prefixes]
            )
        prefixes = extended
    log_z = log_partition(scores).item()
    return [(path, score - log_z) for path, score in best([(path, score + end[path[-1]]) for path, score in prefixes])]
