"""Greedy choices among spans, and max pooling over ranges, against their definitions."""

import numpy as np
import pytest
import torch

from hf_reprlearn.ops.range_max import range_max
from hf_reprlearn.ops.span_choice import disjoint, uncrossed


def crosses(one, other):
    return one[0] < other[0] <= one[1] < other[1] or other[0] < one[0] <= other[1] < one[1]


def overlaps(one, other):
    return one[0] <= other[1] and other[0] <= one[1]


@pytest.mark.parametrize(("choose", "clashes"), [(uncrossed, crosses), (disjoint, overlaps)])
def test_a_span_is_kept_unless_it_clashes_with_a_kept_one(choose, clashes):
    rng = np.random.default_rng(0)
    for _ in range(200):
        spans, kept = np.sort(rng.integers(9, size=(12, 2))).tolist(), []
        for rank, span in enumerate(spans):
            kept += [rank] * (not any(clashes(span, spans[at]) for at in kept))
        assert list(choose(spans, 9)) == kept


@pytest.mark.parametrize("rows", [1, 2, 7, 16, 33])
def test_every_range_gets_its_maximum_and_its_gradient(rows):
    values = torch.randn(rows, 3, dtype=torch.double, generator=torch.Generator().manual_seed(rows), requires_grad=True)
    starts, stops = torch.cartesian_prod(torch.arange(rows + 1), torch.arange(rows + 1)).T
    expected = torch.stack(
        [values[a:b].amax(0) if a < b else torch.zeros(3) for a, b in zip(starts, stops, strict=True)]
    )
    found = range_max(values, starts, stops, torch)
    assert torch.equal(found, expected)
    assert np.array_equal(range_max(values.detach().numpy(), starts.numpy(), stops.numpy(), np), expected.detach())
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), values) for each in (found, expected)))
