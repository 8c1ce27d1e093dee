"""A config and a recipe's help show only the keys of their own task."""

import json

import pytest
from transformers import AutoConfig, AutoModelForSequenceClassification

from hf_reprlearn.commands import distill, train
from hf_reprlearn.training.recipe.catalogue import bundled_recipes
from hf_reprlearn.training.recipe.model_keys import applicable_keys
from hf_reprlearn.training.recipe.plan import load_recipe
from tests.support import recurrent_tagger


def saved_keys(model, folder):
    model.save_pretrained(folder)
    return json.loads((folder / "config.json").read_text()).keys()


def test_a_config_saves_its_own_heads_fields_and_any_other_that_was_changed(tmp_path):
    tagger = recurrent_tagger(classifier_activation="tanh")[0]
    keys = saved_keys(tagger, tmp_path / "tagger")
    assert keys >= {"head", "classifier_dropout", "document_context", "hidden_size", "classifier_activation"}
    assert keys.isdisjoint({"coreference_settings", "role_settings", "task_heads", "pooling", "num_sampled"})
    reloaded = AutoConfig.from_pretrained(tmp_path / "tagger")
    of_the_folder = {"auto_map": None, "_name_or_path": None}
    assert reloaded.to_dict() | of_the_folder == tagger.config.to_dict() | of_the_folder
    keys = saved_keys(AutoModelForSequenceClassification.from_config(reloaded), tmp_path / "classifier")
    assert "pooling" in keys and "document_context" not in keys


@pytest.mark.parametrize("name", bundled_recipes())
def test_the_keys_that_a_bundled_recipe_sets_apply_to_it(name):
    recipe = load_recipe(name, {})
    listed = {key for keys in applicable_keys(recipe).values() for key in keys}
    assert recipe.values.keys() - recipe.training.keys() <= listed


@pytest.mark.parametrize(
    ("command", "arguments", "shown", "hidden"),
    [
        (train, ["quickstart"], ["--tag_scheme", "--cell"], ["--source_lang", "--pooling", "--max_tokens_per_batch"]),
        (train, ["quickstart", "--model_type", "transformer"], ["--num_attention_heads"], ["--cell"]),
        (train, ["mnist/mlp"], ["--hidden_sizes"], ["--tokenizer_name", "--freeze_word_vectors"]),
        (train, [], ["--model_name_or_path", "--overwrite"], ["--tag_scheme"]),
        (distill, ["quickstart"], ["--teacher_weight", "--unlabeled_column_name", "--cell"], ["--pooling"]),
        (distill, [], ["--teacher_weight"], ["--cell"]),
    ],
)
def test_help_lists_the_keys_of_one_recipe(command, arguments, shown, hidden, capsys):
    command.main([*arguments, "--help"])
    words = set(capsys.readouterr().out.split())
    assert words >= set(shown) and words.isdisjoint(hidden)
