"""The distributions q(z | x) of an autoencoder's code.

Each takes parameters of any leading shape, and all zeros give its prior p(z). A draw is a function of standard normal
`noise` in the shape of a code, so that the caller decides what is random.
"""

import math
from abc import ABC, abstractmethod
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional


class Posterior(ABC):
    """Independent variables, from which a code of numbers is made."""

    @property
    @abstractmethod
    def prior(self) -> Self: ...

    @property
    @abstractmethod
    def mode(self) -> Tensor:
        """The likeliest code."""

    @property
    @abstractmethod
    def means(self) -> Tensor:
        """The expected code, with the numbers of each variable apart: `(..., variables, numbers)`."""

    @abstractmethod
    def sample(self, noise: Tensor) -> Tensor: ...

    @abstractmethod
    def log_prob(self, codes: Tensor) -> Tensor:
        """log q(z), summed over the variables."""

    @abstractmethod
    def kl(self, other: Self) -> Tensor:
        """KL(self || other) of each variable, `(..., variables)`."""


class Gaussian(Posterior):
    """N(μ, diag σ²), from `(..., 2 * variables)`: μ, and then log σ². The prior is N(0, I)."""

    def __init__(self, parameters: Tensor) -> None:
        self.parameters = parameters
        self.mean, self.log_variance = parameters.chunk(2, dim=-1)

    @property
    def prior(self) -> Self:
        return type(self)(torch.zeros_like(self.parameters))

    @property
    def mode(self) -> Tensor:
        return self.mean

    @property
    def means(self) -> Tensor:
        return self.mean[..., None]

    def sample(self, noise: Tensor) -> Tensor:
        """z = μ + σ ε, which has a gradient (Kingma & Welling 2014, section 2.4)."""
        return self.mean + (self.log_variance / 2).exp() * noise

    def log_prob(self, codes: Tensor) -> Tensor:
        squares = (codes - self.mean).square() * (-self.log_variance).exp()
        return -(squares + self.log_variance + math.log(2 * math.pi)).sum(-1) / 2

    def kl(self, other: Self) -> Tensor:
        """From the prior it is (μ² + σ² - 1 - log σ²) / 2, as in their appendix B."""
        log_ratio = self.log_variance - other.log_variance
        return ((self.mean - other.mean).square() * (-other.log_variance).exp() + log_ratio.expm1() - log_ratio) / 2


class Categorical(Posterior):
    """A choice for each variable, from `(..., variables * classes)` logits. A code is one-hot, the prior uniform."""

    def __init__(self, parameters: Tensor, classes: int) -> None:
        self.parameters, self.classes = parameters, classes
        self.log_probabilities = parameters.unflatten(-1, (-1, classes)).log_softmax(-1)

    @property
    def prior(self) -> Self:
        return type(self)(torch.zeros_like(self.parameters), self.classes)

    @property
    def mode(self) -> Tensor:
        return self._best(self.log_probabilities)

    @property
    def means(self) -> Tensor:
        return self.log_probabilities.exp()

    def sample(self, noise: Tensor) -> Tensor:
        """The best class after Gumbel noise is added is an exact draw. It has no gradient."""
        normal = noise.cpu() if noise.is_mps else noise  # Apple's GPUs lack `log_ndtr`
        gumbel = -(-torch.special.log_ndtr(normal)).log().to(noise.device)
        return self._best(self.log_probabilities + gumbel.unflatten(-1, (-1, self.classes)))

    def _best(self, scores: Tensor) -> Tensor:
        return functional.one_hot(scores.argmax(-1), self.classes).flatten(-2).to(scores.dtype)

    def log_prob(self, codes: Tensor) -> Tensor:
        return (codes * self.log_probabilities.flatten(-2)).sum(-1)

    def kl(self, other: Self) -> Tensor:
        return (self.means * (self.log_probabilities - other.log_probabilities)).sum(-1)
