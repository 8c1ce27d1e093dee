"""Arguments that every entry point takes alike: the recipe, data in memory, and the column of text."""

import json

import pytest
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.training.recipe.plan import load_recipe
from tests.text_support import labelled_rows, learn, write_table

BOW = {"num_buckets": 9, "max_steps": 1}


@pytest.mark.parametrize("name", ["train", "build_trainer", "distill", "sweep"])
def test_a_dict_in_place_of_a_recipe_is_explained(name):
    with pytest.raises(UserError, match=r"a name or a YAML file's path, but got \{'seed': 1\}.*keyword arguments"):
        getattr(hf_reprlearn, name)({"seed": 1})


def test_a_sweep_takes_a_dataset_for_a_file_as_train_does(tmp_path):
    data = {f"{split}_file": Dataset.from_list(labelled_rows("single", 30)) for split in ("train", "test")}
    summary = hf_reprlearn.sweep("glue/bow", seeds=[1], output_dir=tmp_path / "sweep", **data, **BOW)
    alone = hf_reprlearn.train("glue/bow", seed=1, output_dir=tmp_path / "alone", **data, **BOW)
    (row,) = (row for row in summary["scores"] if (row["split"], row["metric"]) == ("test", "accuracy"))
    assert row["values"] == [alone.results["metrics"]["test"]["accuracy"]]


def test_a_student_takes_none_for_data_that_is_not_given(tmp_path):
    learn("glue/bow", "single", tmp_path / "teacher", **BOW, validation_fraction=0.1)
    texts = write_table(tmp_path / "texts.csv", [{"text": row["text"]} for row in labelled_rows("single", 40)])
    teaching = {"teacher": tmp_path / "teacher", "unlabeled_file": texts, "feature_cache_gb": 0}
    absent = dict.fromkeys(["train_dataset", "eval_dataset", "test_dataset"])
    results = hf_reprlearn.distill("glue/bow", output_dir=tmp_path / "student", **teaching, **absent, **BOW).results
    assert list(results["metrics"]) == ["validation"] and results["data"]["teaching"]["labelled"] == 0


@pytest.mark.parametrize("key", ["text_column_name", "text_column_names"])
@pytest.mark.parametrize("recipe", ["glue/bow", "quickstart"])
def test_either_name_of_the_text_column_serves_any_task(recipe, key, tmp_path):
    rows = [{"text": "no", "body": "Ada left", "label": label} for label in "ab"]
    if recipe == "quickstart":
        rows = [{"tokens": ["no"], "body": ["Ada", "left"], "tags": ["B-PER", "O"]}] * 2
    (path := tmp_path / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows * 2))
    data, small = (
        {"train_file": path, "validation_file": path, key: "body"},
        BOW if recipe == "glue/bow" else {"max_steps": 1},
    )
    run = hf_reprlearn.train(recipe, output_dir=tmp_path / "out", **data, **small)
    assert run.results["data"]["train"]["words"] == 8
    scores = hf_reprlearn.evaluate(tmp_path / "out", test_file=path, **{key: "body"})
    assert scores["accuracy"] == run.results["metrics"]["validation"]["accuracy"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [('["a.tsv", "b c.tsv"]', ["a.tsv", "b c.tsv"]), ("[1].tsv", "[1].tsv"), ('["a].tsv', '["a].tsv')],
)
def test_a_key_of_one_file_or_several_takes_them_as_a_card_writes_them(typed, meant):
    assert load_recipe("sentence/use", {"test_file": typed}).values["test_file"] == meant
