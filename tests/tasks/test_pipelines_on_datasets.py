"""A torch `Dataset`, which can be indexed but is no `Iterable`, is streamed as by the stock pipelines."""

import pytest
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification
from transformers.pipelines.pt_utils import KeyDataset

import hf_reprlearn
from tests.support import save_stock

TEXTS = ["Angela Merkel visited Lisbon.", "Rain"]


@pytest.mark.parametrize("auto_class", [AutoModelForSequenceClassification, AutoModelForTokenClassification])
def test_a_key_dataset_gives_what_a_list_does(auto_class, tmp_path):
    run = hf_reprlearn.pipeline(model=save_stock("bert", tmp_path, auto_class))
    assert list(run(KeyDataset([{"text": text} for text in TEXTS], "text"))) == run(TEXTS)
