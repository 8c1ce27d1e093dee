"""Decoding sequences that lie end to end, beside the torch backend on each alone."""

import numpy as np
import pytest
import torch

from hf_reprlearn.nn import CRF
from tests.support import LABELS


@pytest.mark.parametrize("labels", [None, LABELS])
@pytest.mark.parametrize(("emission_scale", "transition_scale"), [(1, 1), (300, 1), (1, 300)])
def test_paths_and_marginals_are_those_of_torch(labels, emission_scale, transition_scale):
    """Large scores underflow in the scaled recursion, and need log space."""
    torch.manual_seed(0)
    crf, lengths = CRF(5, labels).requires_grad_(False), [0, 7, 1, 0, 12, 2, 0]
    for weight in crf.parameters():
        weight.normal_(std=transition_scale)
    emissions = emission_scale * torch.randn(sum(lengths), 5)
    tags, marginals, *_ = crf.decode_ragged(emissions.numpy(), np.array(lengths))
    crf.backend, rows = "torch", emissions.double()[None].split(lengths, dim=1)
    assert tags.tolist() == torch.cat([crf.decode(row)[0] for row in rows]).tolist()
    np.testing.assert_allclose(marginals, torch.cat([crf.marginals(row)[0] for row in rows]), atol=1e-6)


@pytest.mark.parametrize(("shape", "lengths"), [((4, 5), [3]), ((4, 5), [5, -1]), ((4, 6), [4])])
def test_arrays_that_do_not_fit_are_refused(shape, lengths):
    with pytest.raises(ValueError, match="emissions have shape"):
        CRF(5).decode_ragged(np.zeros(shape, np.float32), np.array(lengths))
