import gzip
import json
import random

import numpy as np
import pytest

import hf_reprlearn
from hf_reprlearn.metrics.answers import best_threshold


def reference(name, *texts):
    return {"id": name, "answers": {"text": list(texts), "answer_start": [0] * len(texts)}}


@pytest.mark.parametrize(
    ("system", "exact", "f1"), [("bert_ensemble", 86.206, 92.196), ("logistic_regression", 40.142, 50.982)]
)
def test_system_outputs_get_their_published_scores(system, exact, f1, data_dir):
    dev = hf_reprlearn.load_corpus(data_dir / "squad/dev-v1.1.json.gz", task="question-answering")
    given = json.loads(gzip.decompress((data_dir / f"metric_refs/squad11_{system}.json.gz").read_bytes()))
    references = dev.select_columns(["id", "answers"]).to_list()
    predictions = [{"id": name, "prediction_text": text} for name, text in given.items()]
    scores = hf_reprlearn.metrics.load("squad").compute(predictions=predictions, references=references)
    assert scores == pytest.approx({"exact_match": exact, "f1": f1}, abs=5e-4)


def test_version_2_equals_a_count_by_hand():
    references = [reference("a", "The red fox", "fox"), reference("b", "Oslo"), reference("c"), reference("d")]
    given = [("a", "a red  Fox, too", 0.25), ("b", "oslo.", 0.5), ("c", "", 0.125), ("d", "tin", 0.75)]
    predictions = [dict(zip(("id", "prediction_text", "no_answer_probability"), row, strict=True)) for row in given]
    metric = hf_reprlearn.metrics.load("squad_v2")
    assert metric.compute(predictions=predictions, references=references) == pytest.approx(
        {"exact": 50, "f1": 70, "total": 4, "HasAns_exact": 50, "HasAns_f1": 90, "HasAns_total": 2}
        | {"NoAns_exact": 50, "NoAns_f1": 50, "NoAns_total": 2}
        | {"best_exact": 75, "best_exact_thresh": 0.5, "best_f1": 95, "best_f1_thresh": 0.5}
    )
    assert metric.compute(predictions=predictions, references=references, no_answer_threshold=0.3)["f1"] == 70
    assert metric.compute(predictions=predictions, references=references, no_answer_threshold=0.6)["f1"] == 95


@pytest.mark.parametrize("seed", range(10))
def test_no_threshold_gains_more_than_the_chosen_one(seed):
    generator = random.Random(seed)
    doubts, gains = (np.array([generator.randint(-3, 3) for _ in range(9)]) for _ in range(2))
    assert gains[doubts <= best_threshold(doubts, gains)].sum() == max(gains[doubts <= at].sum() for at in range(-4, 4))
