"""Check a VAE's estimates against a model whose likelihood is known, and print Markdown tables.

    python benchmarks/linear_gaussian.py

The decoder is x = W z + b + σ ε, so x ~ N(b, W Wᵀ + σ² I) (Tipping & Bishop 1999). The encoder is an untrained one, and
so a poor proposal. The gradient is that of one example's negative ELBO for the parameters of its posterior.
"""

from functools import partial

import torch
from torch import Tensor
from torch.distributions import MultivariateNormal

from hf_reprlearn import MlpConfig, MlpForAutoencoding
from hf_reprlearn.ops.variational import importance_weighted_nll, log_weights

FEATURES, LATENTS = 6, 2


def linear_gaussian(**settings: object) -> tuple[MlpForAutoencoding, Tensor, Tensor]:
    """Return the model, 50 of its own examples, and the exact -log p(x) of each."""
    torch.manual_seed(0)
    config = MlpConfig(num_features=FEATURES, hidden_sizes=[], latent_type="gaussian", latent_size=LATENTS, **settings)
    model = MlpForAutoencoding(config).eval().requires_grad_(False)
    model.bottleneck.weight.mul_(0.3)
    weight = model.output.weight.mul_(2)
    marginal = MultivariateNormal(model.output.bias, weight @ weight.T + torch.eye(FEATURES))
    examples = marginal.sample((50,))
    return model, examples, -marginal.log_prob(examples)


def gradients(estimator: str, count: int, samples: int = 2) -> Tensor:
    """Return `count` independent estimates, each from so many draws."""
    model, examples, _ = linear_gaussian(gradient_estimator=estimator)
    copies = examples[:1].expand(count, -1)
    parameters = model.guess(copies).requires_grad_()
    return torch.autograd.grad(model.negative_elbo(parameters, copies, model.noise(count, samples))[0], parameters)[0]


def main() -> None:
    model, examples, exact = linear_gaussian()
    guess = model.guess(examples)
    weights, _ = log_weights(model.posterior(guess), partial(model.losses, labels=examples), model.noise(50, 100_000))
    print("| Estimate of -log p(x) | Nats |\n|---|---:|")
    print(f"| Negative ELBO | {-weights.mean():.3f} |")
    for samples in (10, 100, 10_000):
        estimate = importance_weighted_nll(weights.view(-1, samples)).mean()
        print(f"| Importance-weighted, {samples:,} draws | {estimate:.3f} |")
    print(f"| Exact | {exact.mean():.3f} |\n")
    print("| Gradient from two draws | Mean of 200,000 | Variance, summed |\n|---|---|---:|")
    for estimator in ("reparameterization", "score_function"):
        found = gradients(estimator, 200_000)
        print(f"| `{estimator}` | {', '.join(f'{mean:.2f}' for mean in found.mean(0))} | {found.var(0).sum():.1f} |")


if __name__ == "__main__":
    main()
