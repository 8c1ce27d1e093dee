"""How the model that a run or a command starts from is named."""

import pytest
import yaml

import hf_reprlearn
from hf_reprlearn import UserError


@pytest.mark.parametrize(("saved", "other"), [("recurrent", "transformer"), ("bert", "recurrent")])
def test_a_model_type_beside_a_saved_model_must_be_its_own(saved, other, trained, stock_folders, small):
    start = {"model_name_or_path": stock_folders.get(saved, trained[0]), **small}
    with pytest.raises(UserError, match=f"--model_type {other} is for a new model, and .* is a {saved} model"):
        hf_reprlearn.build_trainer("quickstart", model_type=other, **start)
    model = hf_reprlearn.build_trainer("quickstart", model_type=saved, **start).model
    assert model.config.get_text_config().model_type.removeprefix("reprlearn-") == saved


@pytest.mark.parametrize(("written", "is_flag", "warns"), [("dan", 0, True), ("dan", 1, False), ("recurrent", 0, False)])
def test_a_recipe_that_names_two_models_is_warned_of(written, is_flag, warns, stock_folders, small, tmp_path, caplog):
    start = {"model_name_or_path": str(stock_folders["bert"])}
    (recipe := tmp_path / "own.yaml").write_text(yaml.safe_dump({"model_type": written} | ({} if is_flag else start)))
    model = hf_reprlearn.build_trainer(recipe, **small, **start if is_flag else {}).model
    assert model.config.get_text_config().model_type == "bert"
    assert (f"is a bert model, so the recipe's model_type {written} is not used" in caplog.text) == warns
