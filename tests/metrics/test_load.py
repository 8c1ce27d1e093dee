import evaluate
import pytest

from hf_reprlearn import metrics
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.tagging import score_tags

TAGS = {"predictions": [["I-PER", "O"], ["B-LOC"]], "references": [["B-PER", "O"], ["B-LOC"]]}


def test_conll_is_an_evaluate_metric():
    metric = metrics.load("conll")
    assert isinstance(metric, evaluate.Metric)
    assert metric.compute(**TAGS) == score_tags(**TAGS)


def test_batches_add_up():
    metric = metrics.load("conll")
    for predicted, reference in zip(*TAGS.values(), strict=True):
        metric.add_batch(predictions=[predicted], references=[reference])
    assert metric.compute() == score_tags(**TAGS)


def test_strict_mode_is_a_config_or_an_argument():
    assert metrics.load("conll", "strict").compute(**TAGS)["f1"] == 2 / 3
    assert metrics.load("conll").compute(**TAGS, strict=True)["f1"] == 2 / 3


@pytest.mark.parametrize(
    ("arguments", "message"), [(["conl"], "Did you mean 'conll'"), (["conll", "exact"], "no config 'exact'")]
)
def test_unknown_names_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        metrics.load(*arguments)
