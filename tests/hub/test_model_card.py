import copy
import shlex

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from hf_reprlearn.hub.model_card import build_card
from tests.loopback_hub import card_errors


def test_the_metadata_holds_the_runs_scores(trained):
    folder, run = trained
    data = ModelCard.load(folder / "README.md").data
    assert data.pipeline_tag == "token-classification"
    assert {(result.dataset_split, result.metric_type): result.metric_value for result in data.eval_results} == {
        (split, name): round(scores[name], 4)
        for split, scores in run.results["metrics"].items()
        for name in ("f1", "precision", "recall", "accuracy")
    }


@pytest.mark.parametrize("text", ["<script>x</script>", "a|b", r"a\|b", "`` [x](y) `", "a\n---\n```\n# b", "$(rm x)'"])
def test_a_users_text_stays_text(trained, text):
    def card_with(text):
        config, results = copy.deepcopy((trained[1].model.config, trained[1].results))
        config.id2label[1] = text
        results["recipe"] = results["data"]["name"] = results["data"]["train"]["source"] = text
        results["overrides"] = {"train_file": text}
        scores = results["metrics"]["test"]["per_type"]
        scores[text] = scores.pop("LOC")
        return ModelCard(str(build_card(config, results)))

    def parse(card):
        return MarkdownIt().enable("table").parse(card.text)

    def structure(card):
        return [(token.type, [child.type for child in token.children or ()]) for token in parse(card)]

    card = card_with(text)
    assert structure(card) == structure(card_with("plain"))
    assert card.data.pipeline_tag == "token-classification"
    assert list(card_errors(str(card))) == []
    (command,) = [token.content for token in parse(card) if token.info == "sh"]
    assert shlex.split(command) == ["reprlearn", "train", "recipe.yaml", "--train_file", text]


def test_a_card_says_that_validation_chose_only_if_it_did(trained):
    config, results = copy.deepcopy((trained[1].model.config, trained[1].results))
    del results["metrics"]["test"]
    assert "chosen on the validation data" in build_card(config, results).text
    last = build_card(config, results | {"best_step": None}).text
    assert "those of the last step" in last
    assert "chose" not in last


def test_the_card_gives_an_install_line_that_works(trained):
    text = (trained[0] / "README.md").read_text(encoding="utf-8")
    assert "run `pip install .` in a clone" in text
    assert text.count("pip install") == 1
