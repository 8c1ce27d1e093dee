import json
import shutil

import pytest
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from tests.support import ROWS, write_conll


def test_a_folder_scores_as_its_run_recorded(trained):
    folder, run = trained
    scores = hf_reprlearn.evaluate(folder, test_file=folder.parent / "data.conll")
    assert scores == run.results["metrics"]["test"]
    assert scores["f1"] == 1


def test_errors_are_counted_and_data_in_another_scheme_is_converted(trained):
    _, (model, tokenizer, _) = trained
    row = {"tokens": ROWS[0]["tokens"], "tags": ["B-PER", "E-PER", "O", "S-PER", "S-LOC"]}
    scores = hf_reprlearn.evaluate(model, Dataset.from_list([row]), tokenizer=tokenizer)
    assert (scores["precision"], scores["recall"], scores["accuracy"]) == pytest.approx((1 / 2, 1 / 3, 3 / 5))


def test_a_tag_that_the_model_lacks_stops_or_counts_as_an_error(trained, tmp_path):
    path = write_conll(tmp_path / "new.conll", [ROWS[0], {"tokens": ["Rain"], "tags": ["B-ORG"]}])
    with pytest.raises(UserError, match=r"new.conll, sentence 2, has the tag 'B-ORG'.*--allow_unseen_tags"):
        hf_reprlearn.evaluate(trained[0], test_file=path)
    assert hf_reprlearn.evaluate(trained[0], test_file=path, allow_unseen_tags=True)["recall"] == pytest.approx(2 / 3)


def truncate_weights(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:500])


def change_shape(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "could not be loaded"),
        (lambda folder: (folder / "model.safetensors").unlink(), "could not be loaded"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
        (truncate_weights, "cut short"),
        (change_shape, "is damaged"),
    ],
)
def test_a_broken_folder_is_explained(trained, tmp_path, damage, message):
    damage(shutil.copytree(trained[0], tmp_path / "model"))
    with pytest.raises(UserError, match=message):
        hf_reprlearn.evaluate(tmp_path / "model", Dataset.from_list(ROWS))


def test_an_encoder_without_a_head_is_not_scored(stock_folders):
    with pytest.raises(UserError, match="has no head"):
        hf_reprlearn.evaluate(stock_folders["bert"], Dataset.from_list(ROWS))


def test_a_stock_tagger_from_the_hub_finds_conll_entities(hub, data_dir):
    data = {"dataset_name": "conll2003", "data_dir": data_dir / "conll2003"}
    scores = hf_reprlearn.evaluate("dslim/bert-base-NER", split="validation", max_eval_samples=100, **data)
    assert scores["sentences"] == 100
    assert scores["f1"] > 0.9


def test_references_are_not_scored_in_another_scheme_than_the_models(trained):
    with pytest.raises(UserError, match="predicts BIO tags"):
        hf_reprlearn.evaluate(trained[0], Dataset.from_list(ROWS), tag_scheme="bioes")
