"""Runs of a bag of words, whose size follows the features that occur."""

import shutil

import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from sklearn.feature_extraction.text import CountVectorizer

import hf_reprlearn
from hf_reprlearn import BowConfig
from hf_reprlearn.tasks.classification.task import TextClassification
from tests.text_support import labelled_rows, learn, many_classes
from tests.workers import in_processes

SPARSE = {"max_full_weights": 400, "num_train_epochs": 2, "use_cpu": True}


def data(rows, validation=None):
    return {"train_dataset": Dataset.from_list(rows), "eval_dataset": Dataset.from_list(validation or rows[:40])}


def train(folder, settings):
    return hf_reprlearn.train("glue/bow", output_dir=folder, **data(many_classes(120, 20)), **SPARSE | settings)


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize(("recipe", "classes"), [("glue/bow", 200), ("ladder/text-words", 2000)])
def test_many_classes_make_a_small_model_and_small_checkpoints(recipe, classes, tmp_path):
    rows = many_classes(3 * classes, classes)
    model = hf_reprlearn.train(recipe, **data(rows), output_dir=tmp_path, max_steps=1, keep_checkpoints=True).model
    matrix = CountVectorizer(ngram_range=(1, 2), binary=True).fit_transform(row["text"] for row in rows)
    assert model.num_parameters() <= min(matrix.shape[1] * classes, 2**21 + matrix.nnz) + classes
    assert (tmp_path / "model.safetensors").stat().st_size < 10e6
    assert sum(path.stat().st_size for path in (tmp_path / "checkpoint-1").iterdir()) < 30e6


@pytest.mark.parametrize("kind", ["single", "multi", "number", "pair", "choices"])
def test_every_kind_of_problem_learns_what_a_row_for_every_bucket_would(kind, tmp_path, monkeypatch):
    """Under SGD, since Adam would magnify the rounding errors of gradients that cancel between choices."""
    settings = {"num_train_epochs": 1, "num_buckets": 10_000, "optim": "sgd", "learning_rate": 0.5}
    settings |= {"task": "multiple-choice"} if kind == "choices" else {}
    model, tokenizer, _ = learn("glue/bow", kind, tmp_path / "a", **settings)
    with_every_bucket(monkeypatch)
    table = learn("glue/bow", kind, tmp_path / "b", **settings).model
    assert model.num_parameters() < table.num_parameters() / 5
    rows = labelled_rows("pair", 50, seed=9)
    sides = [[row[key] for row in rows] for key in ("text", "text_pair")[: 1 + model.config.is_pair]]
    batch = tokenizer(*sides, padding=True, return_tensors="pt")
    assert table.encoder(**batch)[0].abs().max() > 0.01
    torch.testing.assert_close(model.encoder(**batch)[0], table.encoder(**batch)[0], rtol=0, atol=1e-4)


def with_every_bucket(monkeypatch):
    """Have runs train the model of a bare config."""

    def bare(self, model, tokenizer, splits):
        return type(model)(BowConfig.from_dict(model.config.to_dict() | {"num_full_rows": None}))

    monkeypatch.setattr(TextClassification, "sized_for", bare)


@pytest.mark.parametrize("is_bare", [False, True], ids=["sized", "every-bucket"])
def test_a_run_resumes_exactly_with_the_weights_that_it_began_with(is_bare, tmp_path, monkeypatch):
    settings = {"keep_checkpoints": True, "num_buckets": 5000}
    with monkeypatch.context() as patches:
        if is_bare:
            with_every_bucket(patches)
        assert (train(tmp_path / "a", settings).model.config.num_full_rows is None) == is_bare
    shutil.copytree(tmp_path / "a/checkpoint-2", tmp_path / "b/checkpoint-2")
    train(tmp_path / "b", settings | {"resume_from_checkpoint": True})
    torch.testing.assert_close(weights(tmp_path / "b"), weights(tmp_path / "a"), rtol=0, atol=0)


def test_two_processes_equal_one(tmp_path):
    assert train(tmp_path / "one", {"per_device_train_batch_size": 16}).model.config.num_sparse_weights
    assert in_processes(2, train, tmp_path / "two", {"per_device_train_batch_size": 8}) == [0, 0]
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-5)


def test_further_training_keeps_the_scores_and_learns_new_classes_from_new_words(tmp_path):
    first = train(tmp_path / "a", {})
    rows = many_classes(300, 30, seed=1)
    more = data(rows, [row for row in rows if row["label"] not in first.model.config.labels])
    more |= {"model_name_or_path": tmp_path / "a", "output_dir": tmp_path / "b"}
    trainer, texts = hf_reprlearn.build_trainer("glue/bow", **more), [row["text"] for row in many_classes(120, 20)]
    old, new = (
        model(**tokenizer(texts, padding=True, return_tensors="pt")).logits
        for model, tokenizer in (first[:2], (trainer.model, trainer.processing_class))
    )
    torch.testing.assert_close(new[:, :20], old)
    assert torch.equal(new.argmax(1), old.argmax(1))
    run = hf_reprlearn.train("glue/bow", **more, num_train_epochs=10)
    assert run.results["metrics"]["validation"]["accuracy"] > 0.9


def test_a_student_has_weights_for_the_unlabelled_text(tmp_path):
    train(tmp_path / "teacher", {"num_train_epochs": 20, "learning_rate": 0.1})
    texts = [row["text"] for row in many_classes(300, 20, seed=1)]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    teaching = {"teacher": tmp_path / "teacher", "unlabeled_file": tmp_path / "texts.txt", "feature_cache_gb": 0}
    teaching["validation_fraction"] = 0.1
    student = hf_reprlearn.distill("glue/bow", **teaching, output_dir=tmp_path / "student", max_full_weights=400).model
    assert student.config.num_sparse_weights
    answers = (hf_reprlearn.pipeline(model=tmp_path / name)(texts) for name in ("teacher", "student"))
    assert sum(own["label"] == other["label"] for own, other in zip(*answers, strict=True)) > 0.9 * len(texts)
