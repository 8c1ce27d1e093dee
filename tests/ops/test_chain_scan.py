"""The torch path as a loop, as a scan in blocks and as one scan. Small batches elsewhere all take the last."""

import math

import pytest
import torch

from benchmarks.private_api import TorchDispatchMode, tree_leaves
from hf_reprlearn.ops import chain
from hf_reprlearn.ops.chain import Scores, batched, scan
from tests.ops.chain_cases import (
    KINDS,
    assert_close,
    assert_likelihood_matches_reference,
    assert_log_marginals_match_reference,
    assert_predictions_match_reference,
    gradients,
    leaves,
    random_scores,
    with_some,
)
from tests.support import DEVICES

pytestmark = pytest.mark.parametrize("device", DEVICES)

BLOCK_LENGTHS = {"loop": 0, "blocks": 3, "one scan": 10**6}


@pytest.fixture(params=BLOCK_LENGTHS)
def method(request, monkeypatch):
    monkeypatch.setattr(scan, "block_length", lambda *shape: BLOCK_LENGTHS[request.param])
    monkeypatch.setattr(scan, "is_worthwhile", lambda unary: request.param != "loop")


def answers(scores, tags, mask, backend, device="cpu"):
    scores, tags, mask = leaves(scores, device), tags.to(device), mask.to(device)
    likelihood = chain.log_likelihood(scores, tags, mask, backend=backend)
    log_marginals = chain.log_marginals(scores, mask, backend=backend)
    return {
        "likelihood": (likelihood, *gradients(likelihood.sum(), scores)),
        "log marginals": (log_marginals, *gradients(log_marginals[..., 0].sum(), scores)),
        "marginals": (chain.marginals(scores, mask, backend=backend),),
    }


@pytest.mark.parametrize("method", ["loop", "blocks"], indirect=True)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_chain_matches_the_reference(kind, method, device):
    scores, mask = random_scores(4, 7, 3, kind=kind), torch.rand(4, 7) < 0.7
    mask[0], mask[1, 3:6] = False, False
    tags = with_some(chain.decode(scores, mask))
    assert_likelihood_matches_reference(scores, tags, mask, "torch", device)
    assert_log_marginals_match_reference(scores, mask, "torch", device)
    assert_predictions_match_reference(scores, mask, "torch", device, n=2)


def test_ties_are_broken_as_numba_breaks_them_at_every_length(method, device):
    for length in *range(1, 10), 37:
        scores = Scores(*(x.round().float() * 0.3 for x in random_scores(20, length, 4, seed=length)))
        mask = torch.rand(20, length) < 0.8
        assert_close(chain.decode(leaves(scores, device), mask, backend="torch"), chain.decode(scores, mask), 0)


@pytest.mark.parametrize("junk", [math.nan, math.inf])
def test_a_broken_emission_anywhere_shows_in_its_own_row_only(junk, method, device):
    scores, tags, mask = random_scores(6, 5, 3), torch.zeros(6, 5, dtype=torch.long), torch.ones(6, 5, dtype=torch.bool)
    scores.emissions[range(5), range(5), 1] = junk
    for backend, place in ("torch", device), ("numba", "cpu"):
        for results in answers(scores, tags, mask, backend, place).values():
            for result in results[:2]:
                assert result.view(6, -1).isnan().any(1).tolist() == [True] * 5 + [False]


def test_float32_is_enough_on_a_device_without_float64(method, device, monkeypatch):
    """Scores near 100 would add up to 30,000, where float32 has two decimals left."""
    assert batched.working_dtype(torch.device("mps")) == torch.float32
    monkeypatch.setattr(batched, "working_dtype", lambda device: torch.float32)
    scores = Scores(*(x.float() for x in random_scores(2, 300, 4)))
    scores.emissions.add_(100)
    tags, mask = torch.randint(4, (2, 300)), torch.rand(2, 300) < 0.9
    with torch.autocast(device, torch.float16):
        actual = answers(scores, tags, mask, "torch", device)
    assert_close(actual, answers(scores, tags, mask, "numba"), tolerance=2e-4)


class LargestResult(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.size = max([self.size, *(part.numel() for part in tree_leaves(result) if isinstance(part, torch.Tensor))])
        return result


@pytest.mark.parametrize(("size", "limit"), [(3, 2**14), (20, 2 * 2 * 300 * 20)], ids=["blocks", "loop"])
def test_no_result_outgrows_the_limit_or_the_emissions(size, limit, device, monkeypatch):
    monkeypatch.setattr(scan, "MAX_NUMBERS", 2**14)
    monkeypatch.setattr(scan, "MIN_BLOCK", 8)
    scores, tags = random_scores(2, 300, size), torch.randint(size, (2, 300))
    with LargestResult() as largest:
        answers(scores, tags, tags >= 0, "torch", device)
        chain.decode(leaves(scores, device), backend="torch")
    assert limit / 2 < largest.size <= limit
