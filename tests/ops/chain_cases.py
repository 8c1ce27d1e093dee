"""Small chains, easy and awkward, shared by the tests of the reference and of the fast implementations."""

import math

import pytest
import torch

from hf_reprlearn.ops import chain
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX, Scores, reference

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

on_every_backend = pytest.mark.parametrize(
    ("backend", "device"), [("numba", "cpu"), ("torch", "cpu"), pytest.param("auto", "cuda", marks=NEEDS_CUDA)]
)


def _forbid(scores, share):
    return scores.masked_fill(torch.rand(scores.shape) < share, -math.inf)


# Each turns standard normal scores into a kind of chain. Around 100 the scaled recursion gives way to log space.
KINDS = {
    "ordinary": lambda s: s,
    "emissions of 100": lambda s: s._replace(emissions=s.emissions * 100),
    "all of 60": lambda s: Scores(*(x * 60 for x in s)),
    "emissions of 1e4": lambda s: s._replace(emissions=s.emissions * 1e4),
    "transitions of 1e4": lambda s: s._replace(transitions=s.transitions * 1e4),
    "all of 1e4": lambda s: Scores(*(x * 1e4 for x in s)),
    "all near 1e4": lambda s: Scores(*(x + 1e4 for x in s)),
    "all near -1e4": lambda s: Scores(*(x - 1e4 for x in s)),
    "1e4 that cancels": lambda s: Scores(*(x + 1e4 * torch.randint(-1, 2, x.shape) for x in s)),
    "mixed magnitudes": lambda s: Scores(*(x * 10.0 ** torch.randint(-2, 5, x.shape) for x in s)),
    "forbidden transitions": lambda s: s._replace(transitions=_forbid(s.transitions, 0.3)),
    "much forbidden": lambda s: Scores(*(_forbid(x, 0.3) for x in s)),
    "forbidden and 1e4": lambda s: Scores(*(_forbid(x * 1e4, 0.2) for x in s)),
    "no transitions": lambda s: s._replace(transitions=_forbid(s.transitions, 1)),
}


def random_scores(*shape, kind="ordinary", seed=0):
    """Seed torch and return float64 scores whose emissions have this shape."""
    torch.manual_seed(seed)
    size = shape[-1]
    return KINDS[kind](Scores(*(torch.randn(s, dtype=torch.float64) for s in (shape, (size, size), size, size))))


def leaves(scores, device="cpu"):
    return Scores(*(x.detach().to(device, copy=True).requires_grad_() for x in scores))


def gradients(total, scores):
    """The gradient with respect to each of the scores, zero where `total` does not depend on it."""
    return torch.autograd.grad(total + sum(x.flatten()[:0].sum() for x in scores), scores)


def assert_close(actual, expected, tolerance=1e-8):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)


def rows(scores, mask):
    """Each sequence with its gaps removed, as the reference takes it."""
    return [scores._replace(emissions=row[real]) for row, real in zip(scores.emissions, mask, strict=True)]


def assert_likelihood_matches_reference(scores, tags, mask, backend, device):
    """Compare values, and gradients under a different weight for each row. An impossible row must add no gradient."""
    weights = torch.linspace(-1, 2, len(tags), dtype=torch.float64)
    ours, plain, real = leaves(scores, device), leaves(scores), mask & (tags != IGNORE_INDEX)
    actual = chain.log_likelihood(ours, tags.to(device), mask.to(device), backend=backend).cpu()
    expected = torch.stack(
        [reference.log_likelihood(row, tags[i, real[i]].tolist()) for i, row in enumerate(rows(plain, real))]
    )
    assert_close(actual, expected)
    assert (actual <= 0).all()
    assert_close(gradients(actual @ weights, ours), gradients((expected * weights)[expected.isfinite()].sum(), plain))


def assert_log_marginals_match_reference(scores, mask, backend, device):
    """Compare values, and gradients under a weight for each. Masked places and impossible tags must add no gradient."""
    weights = torch.arange(scores.emissions.numel(), dtype=torch.float64).sin().view(scores.emissions.shape)
    ours, plain = leaves(scores, device), leaves(scores)
    actual = chain.log_marginals(ours, mask.to(device), backend=backend).cpu()
    expected = torch.cat([reference.log_marginals(row) for row in rows(plain, mask)])
    assert_close(actual[mask], expected)
    assert (actual[~mask] == 0).all()
    total = (expected * weights[mask])[expected.isfinite()].sum()
    assert_close(gradients((actual * weights).sum(), ours), gradients(total, plain))


def assert_predictions_match_reference(scores, mask, backend, device, n=4):
    arguments = Scores(*(x.to(device) for x in scores)), mask.to(device)
    best = chain.decode(*arguments, backend=backend).cpu()
    marginals = chain.marginals(*arguments, backend=backend).cpu()
    paths, log_probabilities = (x.cpu() for x in chain.nbest(*arguments, n, backend=backend))
    assert (best[~mask] == IGNORE_INDEX).all()
    assert ((best[mask] >= 0) & (best[mask] < len(scores.start))).all()
    assert (marginals[~mask] == 0).all()
    assert (log_probabilities <= 0).all()
    for i, row in enumerate(rows(scores, mask)):
        assert_close(marginals[i, mask[i]], reference.marginals(row))
        expected = reference.nbest(row, n)
        expected_paths = torch.full_like(paths[i], IGNORE_INDEX)
        for rank, (path, _) in enumerate(expected):
            expected_paths[rank, mask[i]] = torch.tensor(path, dtype=torch.long)
        assert paths[i].tolist() == expected_paths.tolist()
        padded = [value for _, value in expected] + [-math.inf] * (n - len(expected))
        assert log_probabilities[i].tolist() == pytest.approx(padded, abs=1e-8)
        if expected:
            assert best[i].tolist() == expected_paths[0].tolist()


def with_some(tags, index=UNKNOWN_INDEX):
    return tags.masked_fill(torch.rand(tags.shape) < 0.4, index)
