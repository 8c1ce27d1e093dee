"""The calibration error and the fits, on answers whose true probabilities are known."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.metrics import f1_score

from hf_reprlearn.metrics.calibration import (
    BINS,
    Answers,
    calibration_error,
    fit_temperature,
    fit_temperature_and_bias,
    score_answers,
    threshold_for_abstaining,
    threshold_for_f1,
)

HUNDREDTHS = np.arange(100) / 100


def drawn(seed, count, temperature=1.0):
    """Return logits that are `temperature` times too large, and which answers are right."""
    draws = np.random.default_rng(seed)
    logits = draws.normal(1, 2, count)
    return temperature * logits, draws.random(count) < expit(logits)


@pytest.mark.parametrize("seed", range(3))
def test_the_error_is_the_weighted_gap_of_scikit_learns_curve(seed):
    logits, is_right = drawn(seed, 500, 2)
    shares, means = calibration_curve(is_right, expit(logits), n_bins=BINS)
    counts = np.histogram(expit(logits), BINS, (0, 1))[0]
    expected = np.average(np.abs(shares - means), weights=counts[counts > 0])
    assert calibration_error(Answers(expit(logits), is_right)) == pytest.approx(expected)


def test_each_threshold_has_the_share_that_is_kept_and_its_precision():
    scores = score_answers(Answers(np.array([1, 0.95, 0.85, 0.5]), np.array([True, False, True, True])))
    assert scores["by_threshold"]["0.5"] == {"kept": 0.75, "precision": 2 / 3}
    assert scores["by_threshold"]["0.99"] == {"kept": 0.25, "precision": 1}
    assert score_answers(Answers(np.zeros(0), np.zeros(0, bool))) == {}


@pytest.mark.parametrize("temperature", [0.15, 1, 3])
def test_the_fit_finds_the_temperature_of_the_draws(temperature):
    logits, is_right = drawn(0, 20_000, temperature)
    assert fit_temperature(lambda tried: Answers(expit(logits / tried), is_right)) == pytest.approx(temperature, 0.05)


def test_the_fit_finds_a_bias_too():
    logits, is_right = drawn(0, 20_000)
    found = fit_temperature_and_bias(lambda scale, bias: Answers(expit((logits - 2) / 2 / scale + bias), is_right))
    assert found == pytest.approx((0.5, 2), 0.05)


def test_answers_that_are_all_right_get_the_rule_of_succession():
    temperature = fit_temperature(lambda tried: Answers(np.full(98, expit(2 / tried)), np.ones(98, bool)))
    assert expit(2 / temperature) == pytest.approx(99 / 100, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_other_hundredth_is_a_better_threshold(seed):
    logits, is_right = drawn(seed, 200)
    scores, strangers = expit(logits).round(2), np.random.default_rng(seed).random(40).round(2) / 2
    threshold = threshold_for_f1(Answers(scores, is_right))
    each = f1_score(np.tile(is_right[:, None], 100), scores[:, None] > HUNDREDTHS, average=None)
    assert f1_score(is_right, scores > threshold) == each.max()
    right = [(is_right & (scores > tried)).sum() + 200 // 40 * (strangers <= tried).sum() for tried in HUNDREDTHS]
    assert threshold_for_abstaining(Answers(scores, is_right), strangers) == HUNDREDTHS[np.argmax(right)]
