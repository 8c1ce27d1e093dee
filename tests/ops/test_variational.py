import itertools
import math

import pytest
import torch
from torch import distributions
from torch.nn import functional

from hf_reprlearn.ops.posteriors import Categorical, Gaussian
from hf_reprlearn.ops.variational import Losses, active_units, by_score_function, mutual_information
from hf_reprlearn.ops.vocabulary_loss import token_losses


@pytest.mark.parametrize("kind", ["gaussian", "categorical"])
def test_a_posterior_is_torchs_distribution(kind):
    torch.manual_seed(0)
    first, second = torch.randn(2, 3, 1, 8)
    if kind == "gaussian":
        ours = [Gaussian(each) for each in (first, second)]
        theirs = [distributions.Normal(each[..., :4], (each[..., 4:] / 2).exp()) for each in (first, second)]
    else:
        ours = [Categorical(each, 4) for each in (first, second)]
        theirs = [distributions.OneHotCategorical(logits=each.view(3, 1, 2, 4)) for each in (first, second)]
    codes = ours[0].sample(torch.randn(3, 40_000, ours[0].mode.size(2)))
    shaped = codes.view(3, -1, *theirs[0].mean.shape[2:])
    torch.testing.assert_close(ours[0].kl(ours[1]), distributions.kl_divergence(*theirs))
    torch.testing.assert_close(ours[0].log_prob(codes), theirs[0].log_prob(shaped).sum(-1))
    torch.testing.assert_close(ours[0].mode, theirs[0].mode.flatten(2))
    torch.testing.assert_close(shaped.mean(1), theirs[0].mean[:, 0], rtol=0, atol=0.04)
    torch.testing.assert_close(shaped.var(1), theirs[0].variance[:, 0], rtol=0.05, atol=0.005)


def test_the_score_function_gives_the_gradient_of_the_enumerated_expectation():
    torch.manual_seed(0)
    logits, costs = torch.randn(1, 1, 6, requires_grad=True), torch.randn(6, requires_grad=True)

    def decoder(codes):
        each = (codes @ costs).square() + 50  # which without a baseline would drown the gradient
        return Losses(each.sum(), each.detach())

    codes = functional.one_hot(torch.tensor(list(itertools.product(range(3), repeat=2)))).flatten(1).float()[None]
    exact = (Categorical(logits, 3).log_prob(codes).exp() * ((codes @ costs).square() + 50)).sum()
    estimate = by_score_function(Categorical(logits.expand(50_000, 1, 6), 3), decoder, torch.randn(50_000, 2, 6)).total
    expected, actual = (torch.autograd.grad(each, (logits, costs)) for each in (exact, estimate / 50_000))
    torch.testing.assert_close((estimate / 50_000, actual), (exact, expected), rtol=0, atol=0.03)


def test_information_and_active_units_of_a_known_channel():
    """With x ~ N(0, 3) and z ~ N(x, 1), I(x; z) = log(1 + 3) / 2. The second variable is the prior."""
    torch.manual_seed(0)
    parameters = torch.zeros(3000, 1, 4)
    parameters[:, 0, 0] = math.sqrt(3) * torch.randn(3000)
    noise = torch.randn(3000, 1, 2)
    assert mutual_information(Gaussian(parameters), noise).item() == pytest.approx(math.log(4) / 2, abs=0.04)
    assert mutual_information(Gaussian(parameters * 0 + 1), noise).item() == pytest.approx(0, abs=1e-4)
    assert active_units(Gaussian(parameters)) == 1


@pytest.mark.parametrize("training", [True, False])
def test_each_tokens_loss_is_its_cross_entropy(training):
    torch.manual_seed(0)
    states, weight, labels = torch.randn(300, 4), torch.randn(20_000, 4, requires_grad=True), torch.arange(300)
    with torch.set_grad_enabled(training):
        total, each = token_losses(states, weight, labels)
    expected = functional.cross_entropy(states @ weight.T, labels, reduction="none")
    torch.testing.assert_close((total, each), (expected.sum(), expected))
    assert (total.requires_grad, each.requires_grad) == (training, False)
