"""The scores of whole texts, beside scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics as peer

from hf_reprlearn import UserError, metrics
from hf_reprlearn.metrics.classification import score_classes, score_label_sets, score_numbers


@pytest.mark.filterwarnings("ignore:A single label")
def test_scores_of_classes():
    random = np.random.default_rng(0)
    for _ in range(30):
        size, count = random.integers(2, 6), random.integers(1, 30)
        gold, given = random.integers(size, size=(2, count))
        scores = score_classes(given, gold, list("abcde"[:size]))
        assert scores["accuracy"] == pytest.approx(peer.accuracy_score(gold, given))
        assert scores["macro_f1"] == pytest.approx(peer.f1_score(gold, given, average="macro"))
        assert scores["matthews_correlation"] == pytest.approx(peer.matthews_corrcoef(gold, given))
        assert scores["confusion_matrix"] == peer.confusion_matrix(gold, given, labels=range(size)).tolist()
        assert scores["majority_baseline"] == max(np.mean(gold == label) for label in range(size))


def test_scores_of_label_sets():
    gold, given = np.random.default_rng(0).integers(2, size=(2, 40, 3))
    scores = score_label_sets(given, gold, list("abc"))
    assert scores["f1"] == pytest.approx(peer.f1_score(gold, given, average="micro"))
    assert scores["macro_f1"] == pytest.approx(peer.f1_score(gold, given, average="macro"))
    assert scores["accuracy"] == pytest.approx(peer.accuracy_score(gold, given))


def test_a_constant_prediction_has_no_correlation():
    assert score_numbers([1, 1], [0, 2]) == {"spearmanr": 0, "pearson": 0, "mse": 1}


@pytest.mark.parametrize(
    ("task", "given", "gold", "expected"),
    [
        ("mrpc", [1, 1, 0, 0], [1, 0, 0, 0], {"f1": 2 / 3, "accuracy": 0.75}),
        ("cola", [1, 1, 0, 0], [1, 0, 0, 0], {"matthews_correlation": 3**-0.5}),
        ("mnli", [2, 1], [2, 0], {"accuracy": 0.5}),
        ("stsb", [0, 1, 4], [0, 1, 2], {"spearmanr": 1, "pearson": np.corrcoef([0, 1, 4], [0, 1, 2])[0, 1]}),
    ],
)
def test_glue_gives_each_tasks_official_scores(task, given, gold, expected):
    assert metrics.load("glue", task).compute(predictions=given, references=gold) == pytest.approx(expected)


def test_glue_needs_a_task_and_labels():
    with pytest.raises(UserError, match="mrpc"):
        metrics.load("glue")
    with pytest.raises(UserError, match="validation set"):
        metrics.load("glue", "rte").compute(predictions=[0], references=[-1])
