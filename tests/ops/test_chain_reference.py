"""The plain recursions against a sum over every path."""

import itertools
import math

import pytest
import torch

from hf_reprlearn.ops.chain import UNKNOWN_INDEX, reference
from tests.ops.chain_cases import KINDS, assert_close, gradients, leaves, random_scores, with_some

pytestmark = [
    pytest.mark.parametrize("kind", KINDS),
    pytest.mark.parametrize(("length", "size"), [(1, 3), (3, 1), (3, 4), (5, 3)]),
]


def possible_paths(scores):
    """Every path whose score is not -inf, as (paths, length), and its log-probability."""
    length, size = scores.emissions.shape
    paths = torch.tensor(list(itertools.product(range(size), repeat=length)))
    totals = (
        scores.start[paths[:, 0]]
        + scores.emissions[torch.arange(length), paths].sum(1)
        + scores.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
        + scores.end[paths[:, -1]]
    )
    return paths[totals.isfinite()], totals[totals.isfinite()].log_softmax(0)


def test_likelihood_and_its_gradient(kind, length, size):
    scores = leaves(random_scores(length, size, kind=kind))
    known = torch.randint(size, (length,))
    for tags in known, with_some(known), torch.full_like(known, UNKNOWN_INDEX):
        paths, log_probabilities = possible_paths(scores)
        agrees = ((paths == tags) | (tags == UNKNOWN_INDEX)).all(1)
        actual, expected = reference.log_likelihood(scores, tags.tolist()), log_probabilities[agrees].logsumexp(0)
        assert_close(actual, expected)
        if agrees.any():
            assert_close(gradients(actual, scores), gradients(expected, scores))


def test_marginals(kind, length, size):
    scores = random_scores(length, size, kind=kind)
    paths, log_probabilities = possible_paths(scores)
    expected = (log_probabilities.exp()[:, None, None] * (paths[..., None] == torch.arange(size))).sum(0)
    assert_close(reference.marginals(scores), expected)


def test_best_paths(kind, length, size):
    scores = random_scores(length, size, kind=kind)
    paths, log_probabilities = possible_paths(scores)
    for n in 1, 4, 300:
        order, actual = log_probabilities.argsort(descending=True)[:n], reference.nbest(scores, n)
        assert [path for path, _ in actual] == paths[order].tolist()
        assert [value for _, value in actual] == pytest.approx(log_probabilities[order].tolist(), abs=1e-8)
        assert all(value > -math.inf for _, value in actual)
