"""`model-index` claims a score only for the split that it was measured on."""

import json

import pytest
import yaml
from huggingface_hub import ModelCard

import hf_reprlearn
from hf_reprlearn.hub.model_index import eval_results
from hf_reprlearn.resources import MODEL_CARDS_DIR
from tests.support import write_conll


def claims(results):
    return {(each.dataset_type, each.dataset_config, each.dataset_split) for each in results or ()}


def record(name):
    return json.loads((MODEL_CARDS_DIR / name / "results.json").read_bytes())


def both(kind, config=None):
    return {(kind, config, "validation"), (kind, config, "test")}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("glue/dan/sst2", {("nyu-mll/glue", "sst2", "validation")}),
        ("glue/bilstm/mnli", {("nyu-mll/glue", "mnli", "validation_matched")}),
        ("glue/bilstm/qqp", {("local-train_heldout.json", None, "test")}),
        ("squad/bidaf", {("rajpurkar/squad", None, "validation")}),
        ("conll2003/bilstm", both("lhoestq/conll2003")),
        ("conll2000/bilstm-crf", {("eriktks/conll2000", None, "test")}),
        ("sst5/bilstm", both("SetFit/sst5")),
        ("pretrain/gpt", both("Salesforce/wikitext", "wikitext-2-v1")),
        ("multi30k/luong", both("bentrevett/multi30k")),
        ("wmt14/t5-small", {("wmt/wmt14", "de-en", "test")}),  # it validated on the first 200 sentences
        ("ptb/vae/no-remedy", set()),  # both splits were cut
        ("mnist/mlp", {("ylecun/mnist", None, "test")}),
        ("up-ewt/srl", {("up-ewt", None, "test")}),
        ("litbank/coref", set()),  # the split is ours
        ("weibo/joint/seed-1", both("weibo")),
        ("ulmfit/adapt", set()),
    ],
)
def test_the_claims_of_recorded_runs(name, expected):
    assert claims(eval_results(record(name), "task")) == expected


def test_the_score_of_glues_validation_split_is_that_of_its_dev_set():
    results = record("glue/dan/sst2")
    (accuracy,) = (each.metric_value for each in eval_results(results, "task") if each.metric_type == "accuracy")
    assert results["data"]["test"]["source"] == "dev.tsv"
    assert accuracy == round(results["metrics"]["test"]["accuracy"], 4)


def test_the_mismatched_split_of_mnli():
    results = record("glue/bilstm/mnli")
    for part in ("data", "metrics"):
        results[part]["test_mismatched"] = results[part].pop("test")
    assert claims(eval_results(results, "task")) == {("nyu-mll/glue", "mnli", "validation_mismatched")}


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("glue/dan/sst2", {"sample_of": 872}),
        ("conll2000/bilstm-crf", {"sentences": 500}),
        ("mnist/mlp", {"examples": 500}),
    ],
)
def test_a_partial_copy_of_a_split_is_not_claimed(name, change):
    results = record(name)
    results["data"]["test"] |= change
    assert eval_results(results, "task") == []


def test_a_language_pair_that_the_hubs_copy_lacks_is_not_claimed_for_it():
    results = record("multi30k/luong")
    results["data"] |= {"name": "Multi30k en-fr", "language": ["en", "fr"]}
    assert claims(eval_results(results, "task")) == both("Multi30k-en-fr")


def test_any_other_data_set_of_the_hub_keeps_its_config():
    results = record("conll2003/bilstm") | {"data_settings": {"dataset_config_name": "de"}}
    results["data"] = {key: results["data"][key] for key in ("validation", "test")} | {"name": "a/b", "hub_id": "a/b"}
    assert claims(eval_results(results, "task")) == {("a/b", "de", None), ("a/b", "de", "test")}


def test_files_and_limits_count_when_the_recipe_sets_them(tmp_path):
    keys = {"dataset_name": "sample-ner", "test_file": str(write_conll(tmp_path / "mine.conll")), "max_eval_samples": 5}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(keys | {"max_steps": 1, "hidden_size": 8}))
    hf_reprlearn.train(tmp_path / "recipe.yaml", output_dir=tmp_path / "out", tag_scheme="bio")
    card = ModelCard.load(tmp_path / "out/README.md")
    assert claims(card.data.eval_results) == {("local-mine.conll", None, "test")}
    assert "`validation` is a sample" in card.text
