import random

import pytest
import torch

from hf_reprlearn.nn.multi_head import RandomDirections
from hf_reprlearn.ops.attention import Reach, attention_weights, feature_attention, feature_weights, window_attention


def drawn(seed, shortest=1):
    """Queries, keys and values, and a mask that may have gaps anywhere."""
    torch.manual_seed(seed)
    length = random.Random(seed).randint(shortest, 200)
    tensors = [torch.randn(2, 3, length, 4, requires_grad=True) for _ in range(3)]
    mask = torch.rand(2, length) < torch.tensor([[0.9], [0.4]])
    mask[:, length // 2] = True
    return tensors, mask if seed % 3 else None


def assert_same_function(actual, expected, tensors, mask):
    weights = torch.randn_like(actual) * (1 if mask is None else mask[:, None, :, None])
    torch.testing.assert_close(actual * weights, expected * weights, rtol=1e-4, atol=1e-4)
    gradients = [torch.autograd.grad((each * weights).sum(), tensors) for each in (actual, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("causal", [False, True])
def test_the_matrix_of_a_reach_follows_its_definition(causal):
    mask = torch.tensor([[0, 1, 1, 0, 1, 1, 1, 1, 0]]).bool()
    tokens, real = torch.empty(1, 1, 9, 2), mask[0].nonzero()[:, 0].tolist()
    matrix = Reach(mask, causal, window=1, num_global=2).matrix(tokens, tokens)[0, 0]
    for i, asking in enumerate(real):
        seen = [key for j, key in enumerate(real) if (abs(i - j) <= 1 or min(i, j) < 2) and not (causal and j > i)]
        assert matrix[asking].nonzero()[:, 0].tolist() == seen
    assert torch.equal(Reach(mask, causal, 1, 2).matrix(tokens[:, :, -3:], tokens)[0, 0], matrix[-3:])


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("causal", [False, True])
def test_a_window_in_blocks_equals_the_masked_matrix(seed, causal):
    (queries, keys, values), mask = drawn(seed, shortest=125)
    reach = Reach(mask, causal, window=[1, 7, 32, 40][seed % 4], num_global=[0, 1, 5, 70, 300][seed % 5])
    expected = attention_weights(queries, keys, reach.matrix(queries, keys)) @ values
    assert_same_function(window_attention(queries, keys, values, reach), expected, [queries, keys, values], mask)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("causal", [False, True])
def test_random_features_in_sums_equal_their_matrix(seed, causal):
    (queries, keys, values), mask = drawn(seed)
    directions, reach = RandomDirections(10, 4).directions, Reach(mask, causal)
    actual = feature_attention(queries, keys, values, directions, reach)
    expected = feature_weights(queries, keys, directions, reach) @ values
    assert_same_function(actual, expected, [queries, keys, values], mask)


def test_more_random_features_come_nearer_to_the_softmax():
    torch.manual_seed(0)
    queries, keys = 0.6 * torch.randn(2, 1, 1, 20, 8)
    exact = attention_weights(queries, keys, None)
    errors = [
        (feature_weights(queries, keys, RandomDirections(count, 8).directions, Reach()) - exact).abs().sum(3).mean()
        for count in (16, 16_000)
    ]
    assert errors[1] < 0.04 < errors[0]
    assert (exact - 1 / 20).abs().sum(3).mean() > 0.2  # which equal weights would miss by
