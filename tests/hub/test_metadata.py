"""The Hub accepts every card that is uploaded, whichever release generated it."""

import copy
import json

import pytest
import yaml
from huggingface_hub import HfApi, ModelCard

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.hub.model_card import build_card, card_metadata
from hf_reprlearn.resources import MODEL_CARDS_DIR
from tests.loopback_hub import card_errors
from tests.support import ROWS, write_conll


def result(kind, split="test", value=0.5):
    dataset = {"name": kind, "type": kind, "split": split}
    return {"task": {"type": "token-classification"}, "dataset": dataset, "metrics": [{"type": "f1", "value": value}]}


def card_text(metadata, text="Mine.\n"):
    return f"---\n{yaml.safe_dump(metadata)}---\n{text}"


def uploaded(loopback_hub, name="tester/ner"):
    return ModelCard(loopback_hub.repos[name].branches["main"]["README.md"].decode())


def upload_card(content):
    HfApi().create_repo("tester/raw")
    HfApi().upload_file(path_or_fileobj=content.encode(), path_in_repo="README.md", repo_id="tester/raw")


@pytest.mark.parametrize(
    "metadata",
    [
        {"license": "MIT"},
        {"license": "other", "license_name": "Our terms"},
        {"language": ["en", "eng_Latn"]},
        {"language": "jp"},
        {"base_model": "../runs/first"},
        {"datasets": ["my reviews.csv"]},
        {"tags": [2024]},
        {"model-index": [{"name": "a", "results": [result("train.en + train.de")]}]},
        {"model-index": [{"name": "a", "results": [result("données.csv")]}]},
        {"model-index": [{"name": "a", "results": [result("a", split=1)]}]},
        {"model-index": [{"name": "a", "results": [{"task": {"type": "translation"}, "metrics": []}]}]},
    ],
    ids=str,
)
def test_a_dry_run_refuses_the_cards_that_the_hub_refuses(loopback_hub, folder, metadata):
    with pytest.raises(ValueError, match="Invalid metadata"):
        loopback_hub.client(upload_card, card_text(metadata))
    (folder / "README.md").write_text(card_text(metadata), encoding="utf-8")
    with pytest.raises(UserError, match="The Hub would refuse"):
        hf_reprlearn.push(folder, "tester/ner", dry_run=True)


def test_an_edited_card_keeps_its_metadata(reprlearn, loopback_hub, folder):
    (folder / "README.md").write_text("---\nextra_gated_prompt: |\n  Two\n  lines\nlanguage: no\n---\nMine.\n")
    reprlearn("push", folder, "tester/ner")
    assert uploaded(loopback_hub).data.to_dict() == {"language": ["no"], "extra_gated_prompt": "Two\nlines\n"}


@pytest.mark.parametrize("dry_run", [[], ["--dry_run"]])
def test_a_licence_and_a_language_are_checked_first(reprlearn, loopback_hub, trained, training, tmp_path, dry_run):
    assert "Did you mean 'apache-2.0'" in reprlearn(*training, *dry_run, "--license", "apache2", status=2)[1]
    assert "not an ISO 639 code" in reprlearn(*training, *dry_run, "--language", "German", status=2)[1]
    assert "cannot name a repo" in reprlearn(*training, *dry_run, "--push_to_hub", "--hub_model_id", "a b", status=2)[1]
    assert "not on the Hub's list" in reprlearn("push", trained[0], "ner", *dry_run, "--license", "ours", status=2)[1]
    assert (loopback_hub.requests, (tmp_path / "mine").exists()) == ([], False)


def test_any_file_name_licence_spelling_and_language_tag_can_be_pushed(reprlearn, loopback_hub, training, tmp_path):
    files = [write_conll(tmp_path / name, ROWS) for name in ("my reviews.conll", "测试.conll")]
    flags = [
        "--validation_file",
        files[0],
        "--test_file",
        files[1],
        "--license",
        "Apache 2.0",
        "--language",
        "eng_Latn",
    ]
    reprlearn(*training, *flags, "--push_to_hub")
    data = uploaded(loopback_hub, "tester/mine").data
    assert (data.license, data.language) == ("apache-2.0", "en")
    assert {each.dataset_name for each in data.eval_results} == {"my reviews.conll", "测试.conll"}


@pytest.mark.parametrize(
    ("names", "languages"),
    [(["eng_Latn", "yue_Hant"], ["en", "yue"]), (["pt-BR", "deu"], ["pt", "de"]), (["src", "tgt"], None)],
)
def test_the_names_of_a_corpuss_sides_count_only_if_they_are_languages(trained, names, languages):
    results = copy.deepcopy(trained[1].results)
    results["data"]["language"] = names
    assert card_metadata(trained[1].model.config, results).get("language") == languages


def test_a_folder_is_not_given_as_the_base_model(stock_folders, tmp_path, monkeypatch):
    monkeypatch.chdir(stock_folders["bert"].parent.parent)
    source = "/".join(stock_folders["bert"].parts[-2:])
    data = write_conll(tmp_path / "data.conll", ROWS * 5)
    options = {"train_file": data, "max_steps": 1, "max_seq_length": 32, "output_dir": tmp_path / "out"}
    hf_reprlearn.train("conll2003/bert-crf", model_name_or_path=source, **options)
    assert ModelCard.load(tmp_path / "out/README.md").data.base_model is None


def test_a_score_that_is_not_a_number_is_left_out(trained):
    results = copy.deepcopy(trained[1].results)
    results["metrics"]["test"]["recall"] = float("nan")
    found = build_card(trained[1].model.config, results).data.eval_results
    assert {each.metric_type for each in found if each.dataset_split == "test"} == {"f1", "precision", "accuracy"}


def test_every_recorded_card_is_valid():
    assert {
        path: errors
        for path in MODEL_CARDS_DIR.rglob("README.md")
        if (errors := [*card_errors(path.read_text("utf-8"))])
    } == {}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"license": "MIT", "language": "eng_Latn"}, {"license": "mit", "language": "en"}),
        ({"license": "Our terms", "language": "German"}, {"license": "other", "license_name": "our-terms"}),
    ],
)
def test_an_invalid_card_of_the_first_release_is_pushed_valid_and_true(
    reprlearn, loopback_hub, folder, given, expected
):
    results = json.loads((folder / "results.json").read_bytes())
    del results["provenance"], results["data_settings"]
    results["base_model"] = "../runs/first"
    results["data"]["validation"] |= {"source": "my reviews.conll", "held_out": True}
    results["data"]["test"]["source"] = "the test Dataset"
    (folder / "results.json").write_text(json.dumps(results))
    (folder / "recipe.yaml").write_text(yaml.safe_dump(yaml.safe_load((folder / "recipe.yaml").read_bytes()) | given))
    generated = [
        result(results["data"][split]["source"], split, round(scores["f1"], 4))
        for split, scores in results["metrics"].items()
    ]
    index = [{"name": "quickstart", "results": [*generated, result("added/by-hand", value=0.123)]}]
    metadata = given | {"tags": ["hf_reprlearn", "mine"], "base_model": "../runs/first", "model-index": index}
    (folder / "README.md").write_text(card_text(metadata, "Install the `hf_reprlearn` package first.\n\nMy words.\n"))

    reprlearn("push", folder, "tester/ner")
    card = uploaded(loopback_hub)
    assert {key: value for key, value in card.data.to_dict().items() if key != "model-index"} == expected | {
        "tags": ["hf_reprlearn", "mine"]
    }
    claims = {(each.dataset_name, each.dataset_split) for each in card.data.eval_results}
    assert claims == {("the test Dataset", "test"), ("added/by-hand", "test")}
    assert "`pip install .`" in card.text
    assert card.text.endswith("My words.\n")
