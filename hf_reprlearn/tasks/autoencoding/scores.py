"""The terms and bounds of an autoencoder's objective, in nats per example."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel, TrainerCallback

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.variational import active_units, importance_weighted_nll, log_weights, mutual_information
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.tasks.autoencoding.kl_annealing import KlAnnealing
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.tasks.training_setup import Batch

logger = logging.getLogger(__name__)

_GAP_EXAMPLES = 200
_MIXED_EXAMPLES = 2000
_LEAST_INFORMATION = 0.5
_GAP_RATE, _GAP_SAMPLES = 0.1, 10
_ANNEALINGS = ("none", "linear", "cyclical")


@dataclass(kw_only=True)
class VariationalArguments:
    """How a VAE is trained and scored, beside the fields of its config."""

    kl_annealing: str = option("Raise the KL term's weight from nothing: none, linear or cyclical.", "none")
    kl_annealing_share: float = option("The part of the run, or of a cycle, during which it rises.", 0.5)
    kl_annealing_cycles: int = option("The cycles, if there are any.", 4)
    num_importance_samples: int = option("The draws from which an example's likelihood is estimated.", 50)
    num_gap_steps: int = option("The steps of optimisation by which the amortisation gap is measured, or 0.", 50)

    def __post_init__(self) -> None:
        if self.kl_annealing not in _ANNEALINGS:
            raise UserError(f"--kl_annealing {self.kl_annealing} is not one of {', '.join(_ANNEALINGS)}.")
        require_at_least(self, num_importance_samples=1, num_gap_steps=0)
        self.callbacks()  # `KlAnnealing` checks the share and the cycles

    def callbacks(self) -> list[TrainerCallback]:
        cycles = self.kl_annealing_cycles if self.kl_annealing == "cyclical" else 1
        return [] if self.kl_annealing == "none" else [KlAnnealing(self.kl_annealing_share, cycles)]


def validation_scores(model: PreTrainedModel, batches: Iterable[Batch]) -> dict[str, Any]:
    """Return what training logs. The `loss` is the negative ELBO, or a plain autoencoder's reconstruction loss."""
    scores = objective_scores(model, batches)
    shown = ("reconstruction_loss", "kl", "mutual_information", "active_units") * model.config.is_variational
    return {"loss": scores.get("negative_elbo", scores["reconstruction_loss"])} | {name: scores[name] for name in shown}


def final_scores(
    model: PreTrainedModel, examples: Any, batches: Callable[[Any], Iterable[Batch]], arguments: VariationalArguments
) -> dict[str, Any]:
    """Return a split's `objective_scores`, and for a VAE the amortisation gap of some evenly spaced examples."""
    scores = objective_scores(model, batches(examples), arguments.num_importance_samples)
    if model.config.is_variational and arguments.num_gap_steps:
        some = examples.select(range(0, len(examples), math.ceil(len(examples) / _GAP_EXAMPLES)))
        scores["amortization_gap"] = amortization_gap(model, batches(some), arguments.num_gap_steps)
    return scores


def objective_scores(model: PreTrainedModel, batches: Iterable[Batch], samples: int = 1) -> dict[str, Any]:
    """Score batches with labels, by so many draws for each example. Warn if the posterior has collapsed."""
    totals, posteriors, generator = Counter[str](), [], torch.Generator().manual_seed(0)
    with evaluating(model):
        for batch in batches:
            guess, labels = _guess(model, batch)
            totals.update(examples=len(labels), labels=int((labels != IGNORE_INDEX).sum()))
            if not model.config.is_variational:
                totals.update({"reconstruction_loss": model.losses(guess[:, None], labels).total.item()})
                continue
            posteriors.append(parameters := model.infer(guess, labels))
            terms = _terms(model, parameters, labels, model.noise(len(labels), samples, generator))
            totals.update({name: each.cpu().double().sum().item() for name, each in terms.items()})
        count, labelled = totals.pop("examples"), totals.pop("labels")
        scores: dict[str, Any] = {name: total / count for name, total in totals.items()}
        if posteriors:
            scores |= {"importance_samples": samples} | _collapse_scores(model, torch.cat(posteriors), generator)
    return scores | {"examples": count, "labels": labelled}


def amortization_gap(model: PreTrainedModel, batches: Iterable[Batch], steps: int) -> float:
    """How far optimising each example's posterior raises its ELBO above the encoder's (Cremer et al. 2018).

    Both are scored on the same fresh samples. A few steps do not reach the optimum, so the true gap is larger.
    """
    gaps, generator = [], torch.Generator().manual_seed(1)
    with evaluating(model):
        for batch in batches:
            guess, labels = _guess(model, batch)
            best = model.refine(model.infer(guess, labels), labels, steps, _GAP_RATE)
            noise = model.noise(len(labels), _GAP_SAMPLES, generator)
            before, after = (_terms(model, each, labels, noise)["negative_elbo"] for each in (guess, best))
            gaps.append(before - after)
    return torch.cat(gaps).mean().item()


def _guess(model: PreTrainedModel, batch: Batch) -> tuple[Tensor, Tensor]:
    batch = {name: values.to(model.device) for name, values in batch.items()}
    labels = batch.pop("labels")
    return model.guess(**batch), labels


def _terms(model: PreTrainedModel, parameters: Tensor, labels: Tensor, noise: Tensor) -> dict[str, Tensor]:
    posterior, decoder = model.posterior(parameters), partial(model.losses, labels=labels)
    draws = [log_weights(posterior, decoder, one) for one in noise.split(1, dim=1)]
    weights, losses = (torch.cat(each, dim=1) for each in zip(*draws, strict=True))
    kl = posterior.kl(posterior.prior).sum((1, 2))
    return {
        "negative_elbo": losses.mean(1) + kl,
        "importance_weighted_nll": importance_weighted_nll(weights),
        "reconstruction_loss": losses.mean(1),
        "kl": kl,
    }


def _collapse_scores(model: PreTrainedModel, parameters: Tensor, generator: torch.Generator) -> dict[str, Any]:
    some = parameters[:: math.ceil(len(parameters) / _MIXED_EXAMPLES)]
    noise = model.noise(len(some), _MIXED_EXAMPLES // len(some), generator)  # few examples need many draws each
    information = max(mutual_information(model.posterior(some), noise).item(), 0.0)
    if collapsed := len(some) > 1 and information < min(_LEAST_INFORMATION, math.log(len(some)) / 4):
        logger.warning(
            "The posterior has collapsed: a code holds %.2f nats about its input, so the decoder all but ignores it. "
            "Train longer, raise --free_bits, use --kl_annealing, or for text raise --decoder_word_dropout.",
            information,
        )
    units = active_units(model.posterior(parameters))
    return {"mutual_information": information, "active_units": units, "collapsed": collapsed}
