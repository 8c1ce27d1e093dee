"""A fitted layer is scikit-learn's on the same centred and scaled vectors."""

from functools import partial

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from torch.nn import functional

from hf_reprlearn.ops.linear_fit import PENALTIES, Block, LinearFit


def problem(seed, loss, outputs=3):
    torch.manual_seed(seed)
    vectors = 5 + 30 * torch.randn(150, 12) * torch.rand(12)
    scores = (vectors - 5) @ torch.randn(12, outputs) / 50 + torch.randn(150, outputs)
    targets = scores.argmax(1) if outputs > 1 else scores
    folds = [[Block(vectors[at::3], partial(loss, target=targets[at::3], reduction="sum"))] for at in range(3)]
    centred = (vectors - vectors.mean(0)).double().numpy()
    scaled = centred / np.sqrt(np.square(centred).sum(1).mean())
    return LinearFit(torch.nn.Linear(12, outputs), folds), vectors, scaled, targets.numpy()


@pytest.mark.parametrize("penalty", [10, 1, 0.01])
def test_classes_get_the_probabilities_of_logistic_regression(penalty):
    fit, vectors, scaled, targets = problem(0, functional.cross_entropy)
    fit.fit(penalty)
    expected = LogisticRegression(C=1 / penalty, tol=1e-9, max_iter=10_000).fit(scaled, targets).predict_proba(scaled)
    np.testing.assert_allclose(fit.layer(vectors).softmax(1).detach(), expected, atol=5e-3)


def test_numbers_get_the_predictions_of_ridge_regression():
    fit, vectors, scaled, targets = problem(0, functional.mse_loss, outputs=1)
    fit.fit(4)
    np.testing.assert_allclose(
        fit.layer(vectors).detach()[:, 0], Ridge(2).fit(scaled, targets[:, 0]).predict(scaled), atol=5e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_chosen_penalty_has_the_lowest_held_out_loss(seed):
    fit, _, scaled, targets = problem(seed, functional.cross_entropy)

    def held_out(penalty):
        model, folds = LogisticRegression(C=1 / penalty, tol=1e-7, max_iter=5000), PredefinedSplit(np.arange(150) % 3)
        return log_loss(targets, cross_val_predict(model, scaled, targets, cv=folds, method="predict_proba"))

    assert fit.best_penalty(3) == min(PENALTIES, key=held_out)


def test_equal_vectors_get_the_shares_of_the_classes():
    loss = partial(functional.cross_entropy, target=torch.tensor([0] * 30 + [1] * 10), reduction="sum")
    LinearFit(layer := torch.nn.Linear(4, 2), [[Block(torch.ones(40, 4), loss)]]).fit(1)
    assert layer(torch.ones(4)).softmax(0).tolist() == pytest.approx([0.75, 0.25], abs=1e-3)


def test_a_rare_class_among_many_wide_vectors_gets_the_best_penalty():
    """As with a tagger's words, the mean loss is low from the start, and each lower penalty gains little of it."""
    torch.manual_seed(0)
    vectors = torch.randn(6000, 100)
    targets = (vectors[:, :10].sum(1) + torch.randn(6000) > 9).long()
    loss = partial(functional.cross_entropy, reduction="sum")
    folds = [[Block(vectors[at::2], partial(loss, target=targets[at::2]))] for at in range(2)]
    scaled = (vectors - vectors.mean(0)).numpy() / 10

    def held_out(penalty):  # Two logits share the weights that scikit-learn gives to one, which halves their penalty.
        model = LogisticRegression(C=2 / penalty, tol=1e-7, max_iter=5000).fit(scaled[1::2], targets[1::2])
        return log_loss(targets[::2], model.predict_proba(scaled[::2]))

    assert LinearFit(torch.nn.Linear(100, 2), folds).best_penalty(1) == min(PENALTIES, key=held_out) < 1
