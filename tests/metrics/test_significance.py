from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from hf_reprlearn.metrics.significance import bootstrap_interval, macro_f1, paired_p_value, pearson, share


def of_accuracy(right):
    return np.stack([right, np.ones_like(right)], axis=1).astype(float)


@pytest.mark.parametrize("seed", range(5))
def test_accuracy_has_the_binomial_interval_and_mcnemars_exact_test(seed):
    generator = np.random.default_rng(seed)
    first = generator.random(400) < 0.8
    second = first ^ (generator.random(400) < np.where(first, 0.06, 0.15))
    expected = np.array(stats.binom.interval(0.95, 400, first.mean())) / 400
    assert bootstrap_interval(of_accuracy(first), share, 20_000) == pytest.approx(expected, abs=0.003)
    exact = stats.binomtest(int((first & ~second).sum()), int((first != second).sum())).pvalue
    assert paired_p_value(of_accuracy(first), of_accuracy(second), share, 20_000) == pytest.approx(exact, abs=0.012)


@pytest.mark.parametrize("seed", range(3))
def test_the_paired_test_of_macro_f1_equals_an_enumeration_of_the_swaps(seed):
    gold, first, second = np.random.default_rng(seed).integers(3, size=(3, 6))

    def counts(given):
        return np.hstack([np.eye(4)[gold] * np.eye(4)[given], np.eye(4)[gold] + np.eye(4)[given]])

    def gap(swapped):
        pair = np.where(swapped, second, first), np.where(swapped, first, second)
        return abs(np.subtract(*(f1_score(gold, each, average="macro") for each in pair)))

    gaps = np.array([gap(swapped) for swapped in product([False, True], repeat=6)])
    assert macro_f1(counts(first).sum(0)) == pytest.approx(f1_score(gold, first, average="macro"))
    found = paired_p_value(counts(first), counts(second), macro_f1, 20_000)
    assert found == pytest.approx(np.mean(gaps >= gaps[0] - 1e-9), abs=0.012)


def test_equal_systems_do_not_differ_and_a_constant_correlates_with_nothing():
    assert paired_p_value(*[of_accuracy(np.arange(9) % 2)] * 2, share) == 1
    x, y = np.full(7, 0.1), np.arange(7.0)
    assert pearson(np.array([each.sum() for each in (x**0, x, y, x * x, y * y, x * y)])) == 0
