import random

import pytest
import torch
from torch import nn
from transformers import AutoModel

from hf_reprlearn.ops import dense
from hf_reprlearn.ops.dense import OneDnnLinear
from tests.support import stock_config

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs a torch with oneDNN")


def test_values_and_gradients_are_torchs_for_any_shape():
    generator = random.Random(0)
    torch.manual_seed(0)
    for _ in range(100):
        size, width, *leading = generator.choices([1, 2, 7, 33], k=generator.randint(2, 4))
        layer, inputs = nn.Linear(size, width, bias=generator.random() < 0.5), torch.randn(*leading, 2 * size)[..., ::2]
        wanted = [inputs.requires_grad_(), *layer.parameters()]
        with OneDnnLinear():
            actual = layer(inputs)
        expected = layer(inputs)
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
        gradients = [torch.autograd.grad(output.sin().sum(), wanted) for output in (actual, expected)]
        torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("autocast", [False, True])
def test_a_stock_encoder_is_redirected_unless_under_autocast(autocast):
    model, ids = AutoModel.from_config(stock_config("bert", 9)), torch.arange(9)[None]
    with torch.autocast("cpu", enabled=autocast):
        with OneDnnLinear(), torch.profiler.profile() as profile:
            actual = model(ids).last_hidden_state
        torch.testing.assert_close(actual, model(ids).last_hidden_state)
    assert any("_linear_pointwise" in event.name for event in profile.events()) != autocast


@pytest.mark.parametrize("through_onednn", [False, True])
def test_a_product_is_added_in_place(through_onednn, monkeypatch):
    monkeypatch.setattr(dense, "_pays", lambda: through_onednn)
    torch.manual_seed(0)
    total, left, right = torch.randn(3, 7), torch.randn(5, 3).T, torch.randn(5, 7)
    expected = total + left @ right
    dense.add_product_(total, left, right)
    torch.testing.assert_close(total, expected)


@pytest.mark.parametrize("through_onednn", [False, True])
@torch.no_grad()
def test_a_frozen_layer_takes_any_number_of_rows(through_onednn, monkeypatch):
    monkeypatch.setattr(dense, "_pays", lambda: through_onednn)
    torch.manual_seed(0)
    for size, width, has_bias in [(1, 3, True), (7, 1, False), (33, 70, True)]:
        layer = nn.Linear(size, width, has_bias)
        frozen = dense.frozen_linear(layer.weight, layer.bias)
        for rows in (torch.randn(count, 2 * size)[:, ::2] for count in (1, 5, 200)):
            torch.testing.assert_close(frozen(rows), layer(rows), rtol=1e-4, atol=1e-4)


def test_the_redirection_can_be_suspended():
    layer, inputs = nn.Linear(3, 3), torch.ones(2, 3)
    with OneDnnLinear():
        with dense.without_fast_linear(), dense.without_fast_linear():
            within = layer(inputs)
        after = layer(inputs)
    assert (within.grad_fn.name(), after.grad_fn.next_functions[0][0].name()) == ("AddmmBackward0", "_LinearBackward")
