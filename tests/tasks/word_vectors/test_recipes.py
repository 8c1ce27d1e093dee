"""Training word vectors from recipes."""

import os
import re
import signal

import pytest
import torch
from datasets import Dataset
from huggingface_hub import ModelCard
from safetensors.torch import load_file

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.training.loop.trainer import RecipeTrainer
from hf_reprlearn.training.recipe.catalogue import bundled_recipes
from tests.vector_support import topic_gap, topic_lines
from tests.workers import in_processes

RECIPES = [name for name in bundled_recipes() if name.startswith("vectors/")]


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(topic_lines(2000)), encoding="utf-8")
    return {
        "train_file": tmp_path / "text.txt",
        "output_dir": tmp_path / "out",
        "embedding_size": 16,
        "max_seq_length": 32,
        "per_device_train_batch_size": 4,
    }


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("cpu_kernels", [None, False], ids=["kernels", "torch"])
def test_every_recipe_learns_topics(name, cpu_kernels, settings):
    few_words = {"subsample": 0} | ({"num_train_epochs": 60} if name == "vectors/glove" else {})
    run = hf_reprlearn.train(name, cpu_kernels=cpu_kernels, save_strategy="no", **settings, **few_words)
    assert topic_gap(run.model, run.tokenizer) > 0.3


@pytest.mark.parametrize("name", RECIPES)
def test_one_thread_repeats_a_run_from_its_saved_recipe(name, settings, tmp_path):
    hf_reprlearn.train(name, num_threads=1, num_train_epochs=2, **settings)
    again = {"train_file": settings["train_file"], "output_dir": tmp_path / "again"}
    hf_reprlearn.train(tmp_path / "out" / "recipe.yaml", **again)
    torch.testing.assert_close(weights(tmp_path / "again"), weights(tmp_path / "out"), rtol=0, atol=0)
    hf_reprlearn.train(tmp_path / "out" / "recipe.yaml", **again, overwrite=True, seed=1)
    assert not torch.equal(weights(tmp_path / "again")["words.weight"], weights(tmp_path / "out")["words.weight"])


def train(name, settings, killed_at=None):
    original = RecipeTrainer.training_step

    def step(trainer, *args, **kwargs):
        if trainer.state.global_step == killed_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(trainer, *args, **kwargs)

    RecipeTrainer.training_step = step
    hf_reprlearn.train(name, **settings)


@pytest.mark.parametrize("name", ["vectors/fasttext", "vectors/glove"])
def test_a_killed_run_of_the_kernels_resumes_exactly(name, settings, tmp_path):
    settings |= {"num_threads": 1, "per_device_train_batch_size": 1, "max_steps": 12, "save_steps": 5}
    assert in_processes(1, train, name, settings | {"output_dir": tmp_path / "whole"}) == [0]
    assert in_processes(1, train, name, settings, 7) == [-signal.SIGKILL]
    assert (tmp_path / "out" / "checkpoint-5").is_dir()
    assert in_processes(1, train, name, settings | {"resume_from_checkpoint": True}) == [0]
    torch.testing.assert_close(weights(tmp_path / "out"), weights(tmp_path / "whole"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "more"),
    [("vectors/fasttext", {"subsample": 0}), ("vectors/glove", {"subsample": 0, "num_train_epochs": 60})],
)
def test_two_processes_take_the_torch_path(name, more, settings):
    assert in_processes(2, train, name, settings | more | {"use_cpu": True, "save_strategy": "no"}) == [0, 0]
    vectors = hf_reprlearn.load_vectors(settings["output_dir"])
    assert topic_gap(vectors.model, vectors.tokenizer) > 0.3


def test_the_card_has_the_scores_and_an_example_that_runs(settings, tmp_path, monkeypatch, capsys):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "pairs.csv").write_text("cat,dog,9\ncat,iron,1\nemu,cat,5\n")
    (tmp_path / "tests" / "analogies.txt").write_text("emu yak gnu elk")
    files = {"test_file": tmp_path / "tests", "validation_file": tmp_path / "tests" / "pairs.csv"}
    results = hf_reprlearn.train("vectors/skipgram", subsample=0, **settings, **files).results
    assert results["metrics"]["validation"] == results["metrics"]["test"]["pairs.csv"]
    assert results["metrics"]["validation"] == pytest.approx(
        {"spearmanr": 1, "pearsonr": 1, "coverage": 2 / 3, "pairs": 3}
    )
    card = ModelCard.load(tmp_path / "out" / "README.md")
    assert card.data.pipeline_tag == "feature-extraction"
    assert [(result.dataset_name, result.metric_value) for result in card.data.eval_results] == [("pairs.csv", 1)] * 2
    monkeypatch.chdir(tmp_path / "out")
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], {})
    assert "(16,) [(" in capsys.readouterr().out
    assert hf_reprlearn.push(".", "tester/vectors", dry_run=True).endswith("tester/vectors")


def test_a_dataset_or_a_folder_of_records_trains_as_the_file_does(settings, tmp_path):
    settings["num_train_epochs"] = 2
    expected = hf_reprlearn.train("vectors/cbow", num_threads=1, **settings).model.state_dict()
    dataset = Dataset.from_dict({"body": settings.pop("train_file").read_text(encoding="utf-8").splitlines()})
    dataset.to_json(tmp_path / "records" / "train.jsonl")
    for source in ({"train_dataset": dataset}, {"dataset_name": tmp_path / "records"}):
        run = hf_reprlearn.train(
            "vectors/cbow", num_threads=1, text_column_name="body", overwrite=True, **settings, **source
        )
        torch.testing.assert_close(run.model.state_dict(), expected, rtol=0, atol=0)


def test_training_goes_on_from_a_saved_model(settings, tmp_path):
    first = hf_reprlearn.train("vectors/fasttext", **settings).model
    further = settings | {"model_name_or_path": tmp_path / "out", "output_dir": tmp_path / "more"}
    second = hf_reprlearn.train("vectors/fasttext", learning_rate=1e-3, **further).model
    assert 0 < (second.sampling.weight - first.sampling.weight).abs().max() < first.sampling.weight.abs().max() / 5
    with pytest.raises(UserError, match="Use the recipe vectors/fasttext"):
        hf_reprlearn.train("vectors/cbow", **further, overwrite=True)
    with pytest.raises(UserError, match="use --word_vectors"):
        hf_reprlearn.train("quickstart", model_name_or_path=tmp_path / "out", output_dir=tmp_path / "tagger")


def test_vectors_that_diverge_are_not_saved(settings):
    with pytest.raises(UserError, match="Lower --learning_rate"):
        hf_reprlearn.train("vectors/skipgram", learning_rate=5, subsample=0, **settings)
    assert not (settings["output_dir"] / "model.safetensors").exists()


@pytest.mark.parametrize("subsample", [0, 1e-4])
def test_subsampling_that_drops_most_of_the_text_is_pointed_out(settings, caplog, subsample):
    hf_reprlearn.build_trainer("vectors/skipgram", subsample=subsample, **settings)
    assert ("--subsample 0" in caplog.text) == bool(subsample)


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        (" \n", {}, "has no words"),
        ("a b c", {}, "lower --min_count"),
        ("a\nb\n" * 9, {}, "--join_lines"),
        ("Ada B-PER\nleft O\n\n" * 9, {}, "full of tags"),
        (None, {"train_file": None}, "There is no training text"),
        (None, {"hidden_size": 8}, "not a key of skipgram, which has: embedding_size"),
        (None, {"window": 0}, "window=0 is too small"),
        (None, {"model_type": "recurrent"}, "not one of cbow"),
        (None, {"weight_decay": 0.1}, "--cpu_kernels false"),
        (None, {"early_stopping_patience": 2}, "scored only when training has ended"),
        (None, {"test_file": "absent.tsv"}, "absent.tsv does not exist"),
    ],
    ids=str,
)
def test_a_mistake_is_explained_and_nothing_is_written(settings, text, overrides, message):
    if text is not None:
        settings["train_file"].write_text(text)
    with pytest.raises(UserError, match=message):
        hf_reprlearn.train("vectors/skipgram", **settings | overrides)
    assert not settings["output_dir"].exists()
