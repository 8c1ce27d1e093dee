"""How the model that a run or a command starts from is named."""

import json

import pytest
import torch
import yaml

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.training.output.resume import resumable
from hf_reprlearn.training.recipe.plan import load_recipe
from tests.workers import command

TEXT = "Angela Merkel visited Lisbon."


@pytest.mark.parametrize(("saved", "other"), [("recurrent", "transformer"), ("bert", "recurrent")])
def test_a_model_type_beside_a_saved_model_must_be_its_own(saved, other, trained, stock_folders, small):
    start = {"model_name_or_path": stock_folders.get(saved, trained[0]), **small}
    with pytest.raises(UserError, match=f"--model_type {other} is for a new model, and .* is a {saved} model"):
        hf_reprlearn.build_trainer("quickstart", model_type=other, **start)
    model = hf_reprlearn.build_trainer("quickstart", model_type=saved, **start).model
    assert model.config.get_text_config().model_type.removeprefix("reprlearn-") == saved


@pytest.mark.parametrize(
    ("written", "is_flag", "warns"), [("dan", 0, True), ("dan", 1, False), ("recurrent", 0, False)]
)
def test_a_recipe_that_names_two_models_is_warned_of(written, is_flag, warns, stock_folders, small, tmp_path, caplog):
    start = {"model_name_or_path": str(stock_folders["bert"])}
    (recipe := tmp_path / "own.yaml").write_text(yaml.safe_dump({"model_type": written} | ({} if is_flag else start)))
    model = hf_reprlearn.build_trainer(recipe, **small, **start if is_flag else {}).model
    assert model.config.get_text_config().model_type == "bert"
    assert (f"is a bert model, so the recipe's model_type {written} is not used" in caplog.text) == warns


@pytest.fixture
def at_home(trained, monkeypatch):
    monkeypatch.setenv("HOME", str(trained[0].parent))
    return f"~/{trained[0].name}"


@pytest.mark.parametrize(
    "use",
    [
        pytest.param(lambda model, _: command("predict", model, TEXT)[:2], id="predict"),
        pytest.param(lambda model, _: hf_reprlearn.pipeline(model=model, tokenizer=model)(TEXT), id="pipeline"),
        pytest.param(lambda model, data: hf_reprlearn.evaluate(model, test_file=data), id="evaluate"),
        pytest.param(lambda model, _: hf_reprlearn.embed(model, TEXT).tolist(), id="embed"),
        pytest.param(lambda model, _: hf_reprlearn.load_vectors(model)["visited"].tolist(), id="load_vectors"),
        pytest.param(lambda model, _: len(hf_reprlearn.plot("transitions", model).axes), id="plot"),
    ],
)
def test_a_model_under_the_home_folder_gives_what_its_whole_path_does(use, at_home, trained, small):
    assert use(at_home, small["train_file"]) == use(trained[0], small["train_file"])


def test_a_model_under_the_home_folder_is_trained_further_and_converted(at_home, trained, small, tmp_path):
    model = hf_reprlearn.build_trainer("quickstart", model_name_or_path=at_home, **small).model
    torch.testing.assert_close(model.state_dict(), trained[1].model.state_dict(), check_device=False)
    hf_reprlearn.convert(at_home, names_file="none", output_dir=tmp_path / "copy")
    copy, original = (json.loads((each / "config.json").read_bytes()) for each in (tmp_path / "copy", trained[0]))
    assert copy == original


def test_a_checkpoint_under_the_home_folder_is_found(at_home, trained):
    recipe = load_recipe("quickstart", {"resume_from_checkpoint": f"{at_home}/checkpoint-8"})
    assert resumable(recipe) == [trained[0] / "checkpoint-8"]
