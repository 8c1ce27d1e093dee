"""`--text_pair` means the same in every format of `reprlearn predict`."""

import csv

import pytest
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

from tests.support import save_stock
from tests.workers import command

PAIR = ("Angela Merkel", "--text_pair", "visited Lisbon")


@pytest.mark.parametrize("form", ["json", "conll", "csv"])
def test_a_tagger_refuses_a_pair(form, tmp_path):
    folder = save_stock("bert", tmp_path, AutoModelForTokenClassification)
    status, out, err = command("predict", folder, *PAIR, "--output_format", form)
    assert (status, "Angela" in out) == (2, False)
    assert "Give it text" in err


def test_a_classifier_writes_both_texts(tmp_path):
    folder = save_stock("bert", tmp_path, AutoModelForSequenceClassification)
    (row,) = csv.DictReader(command("predict", folder, *PAIR, "--output_format", "csv")[1].splitlines())
    assert (row["text"], row["text_pair"]) == ("Angela Merkel", "visited Lisbon")
