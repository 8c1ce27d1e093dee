"""Estimates of the ELBO, of its gradient and of the likelihood, for any decoder.

A posterior has the leading shape `(batch, 1)`, and noise and codes are `(batch, samples, code_size)`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from hf_reprlearn.ops.posteriors import Posterior

_ACTIVE_VARIANCE = 0.01


class Losses(NamedTuple):
    """-log p(x | z) of `each` code, `(batch, samples)`, without a gradient, and their `total`, with one."""

    total: Tensor
    each: Tensor


Decoder = Callable[[Tensor], Losses]


def by_reparameterization(posterior: Posterior, decoder: Decoder, noise: Tensor) -> Losses:
    """Estimate the batch's sum of E_q[-log p(x | z)]. The gradient reaches q through the drawn codes."""
    total, each = decoder(posterior.sample(noise))
    return Losses(total / noise.size(1), each)


def by_score_function(posterior: Posterior, decoder: Decoder, noise: Tensor) -> Losses:
    """The same value, but q gets the gradient (loss - baseline) ∇ log q(z) (Williams 1992; Mnih & Gregor 2014).

    A draw's baseline is the mean loss of the example's other draws (Kool et al. 2019). It adds no bias and keeps no
    state, and needs two draws or more.
    """
    codes, samples = posterior.sample(noise).detach(), noise.size(1)
    total, each = decoder(codes)
    baseline = (each.sum(1, keepdim=True) - each) / (samples - 1)
    surrogate = ((each - baseline) * posterior.log_prob(codes)).sum()
    return Losses((total + gradient_only(surrogate)) / samples, each)


ESTIMATORS = {"reparameterization": by_reparameterization, "score_function": by_score_function}


def gradient_only(term: Tensor) -> Tensor:
    """Zero, with the gradient of `term`."""
    return term - term.detach()


def optimize(start: Tensor, loss_of: Callable[[Tensor], Tensor], steps: int, rate: float) -> Tensor:
    """Improve each example's own parameters of q by stochastic gradient steps (Hoffman et al. 2013).

    As in Cremer et al. 2018 the steps are Adam's, whose size does not depend on the scale of the loss. The rate falls
    to zero. This also works where gradients are turned off.
    """
    with torch.inference_mode(False), torch.enable_grad():
        parameters = start.detach().clone().requires_grad_()
        first, second = torch.zeros_like(parameters), torch.zeros_like(parameters)
        for step in range(1, steps + 1):
            (gradient,) = torch.autograd.grad(loss_of(parameters), parameters)
            first, second = first.lerp(gradient, 0.3), second.lerp(gradient.square(), 0.1)
            direction = first / (1 - 0.7**step) / ((second / (1 - 0.9**step)).sqrt() + 1e-3)
            parameters.data -= rate * (1 - (step - 1) / steps) * direction
    return parameters.detach()


def log_weights(posterior: Posterior, decoder: Decoder, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Return log p(x, z) - log q(z | x) of each draw, and its -log p(x | z), both `(batch, samples)`."""
    codes = posterior.sample(noise)
    losses = decoder(codes).each
    return posterior.prior.log_prob(codes) - losses - posterior.log_prob(codes), losses


def importance_weighted_nll(log_weights: Tensor) -> Tensor:
    """-log of the mean weight (Burda et al. 2016, eq. 8). It is too high on average, and exact with enough draws."""
    return math.log(log_weights.size(1)) - log_weights.logsumexp(1)


def mutual_information(posterior: Posterior, noise: Tensor) -> Tensor:
    """I(x; z) = E[log q(z | x) - log q(z)], where q(z) mixes the examples' posteriors (Hoffman & Johnson 2016).

    It cannot exceed the log of their number.
    """
    codes = posterior.sample(noise)
    mixed = [posterior.log_prob(some[None]).logsumexp(0) for some in codes.flatten(0, 1).split(16)]
    return posterior.log_prob(codes).mean() - torch.cat(mixed).mean() + math.log(len(codes))


def active_units(posterior: Posterior) -> int:
    """Count the variables whose mean has a variance above 0.01 over the examples (Burda et al. 2016, section 5.2)."""
    return int((posterior.means.var(0, correction=0).sum(-1) > _ACTIVE_VARIANCE).sum())
