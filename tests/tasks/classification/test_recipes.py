"""Training, scoring and running classifiers and sentence encoders."""

import json

import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.tasks.classification.benchmarks import GLUE
from hf_reprlearn.training.recipe.catalogue import bundled_recipes, read_recipe
from tests.support import POSITIONS, run_card, save_stock
from tests.text_support import NAMES, labelled_rows, learn, shrunken, write_table
from tests.workers import command, in_processes

KINDS = {"text-classification": "pair", "multiple-choice": "choices", "sentence-similarity": "pair"}
RECIPES = [name for name in bundled_recipes() if read_recipe(name).values.get("task") in KINDS]
RECIPES = [name for name in RECIPES if not name.startswith(("sst2/", "ladder/"))]  # see distillation and comparison
FEW = {"max_steps": 2, "max_train_samples": 40, "max_eval_samples": 12, "max_predict_samples": 12}


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("topics")
    return folder, learn("glue/dan", "single", folder)


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_runs_on_a_users_file_and_its_card_runs(name, stock_folders, tmp_path, monkeypatch, capsys):
    kind = "single" if name == "few-shot/text" else KINDS[read_recipe(name).values["task"]]
    path = write_table(tmp_path / "data.csv", labelled_rows(kind, 40))
    flags = shrunken(name, stock_folders) | {"max_steps": 2, "validation_fraction": 0.1}
    run = hf_reprlearn.train(name, train_file=path, output_dir=tmp_path / "out", **flags)
    assert [run.results["data"][split]["sentences"] for split in ("train", "validation")] == [36, 4]
    assert "'score': " in run_card(tmp_path / "out", monkeypatch, capsys)
    assert hf_reprlearn.push(".", "tester/model", dry_run=True).endswith("tester/model")


@pytest.mark.parametrize("task", GLUE)
def test_every_glue_task_runs_on_its_files(task, data_dir, tmp_path):
    samples = data_dir / "pair_samples" / task.upper()
    data = {"data_dir": data_dir / "glue"}
    if samples.is_dir():
        data = {"train_file": samples / "train_sample.json.gz", "test_file": next(samples.glob("train_heldout.*"))}
    run = hf_reprlearn.train("glue/bilstm", task_name=task, output_dir=tmp_path, hidden_size=8, **data, **FEW)
    official = {"cola": "matthews_correlation", "stsb": "spearmanr", "mrpc": "f1", "qqp": "f1"}.get(task, "accuracy")
    assert next(iter(run.results["metrics"]["test"])) == official
    assert run.results["metrics"]["test"]["examples"] == 12
    assert run.model.config.is_pair == (task not in ("cola", "sst2"))


@pytest.mark.parametrize(
    "name", [name for name in RECIPES if not name.startswith(("swag/", "glue/bilstm", "few-shot/", "grover/"))]
)
def test_every_benchmark_recipe_runs_on_its_corpus(name, data_dir, stock_folders, tmp_path):
    corpus = read_recipe(name).values["dataset_name"]
    data = {"data_dir": data_dir / {"sst5-trees": "sst_trees"}.get(corpus, corpus)}
    data |= {"task_name": "rte"} if corpus == "glue" else {}
    if corpus == "snli":
        tests = "snli/snli_1.0_test.jsonl.gz" if name == "snli/esim" else "sick/SICK_trial.txt"
        data = {"data_dir": data_dir / "pair_samples", "test_file": data_dir / tests}
        data["validation_file"] = data_dir / "snli/snli_1.0_train_1024.jsonl.gz"
    run = hf_reprlearn.train(name, output_dir=tmp_path, **data, **FEW, **shrunken(name, stock_folders))
    assert run.results["metrics"]["test"]["examples"] == 12


@pytest.mark.parametrize(
    ("name", "kind", "overrides", "score"),
    [
        ("glue/bow", "single", {"num_buckets": 1000}, "accuracy"),
        ("glue/dan", "multi", {"word_dropout": 0}, "f1"),
        ("glue/bilstm", "number", {"hidden_size": 16, "pooling": "last"}, "pearson"),
        ("glue/bilstm", "pair", {"hidden_size": 16}, "accuracy"),
        ("glue/esim", "pair", {"hidden_size": 16}, "accuracy"),
        ("swag/esim", "choices", {"hidden_size": 16}, "accuracy"),
    ],
    ids=str,
)
def test_each_kind_of_problem_is_learnt_and_scored_alike_after_loading(name, kind, overrides, score, tmp_path):
    scores = learn(name, kind, tmp_path, **overrides).results["metrics"]["test"]
    assert scores[score] > 0.95
    assert hf_reprlearn.evaluate(tmp_path, Dataset.from_list(labelled_rows(kind, seed=1))) == scores


def test_a_stock_head_is_saved_as_a_stock_model_and_kept_while_it_fits(stock_folders, tmp_path, caplog):
    start = shrunken("glue/encoder", stock_folders)
    first = learn("glue/encoder", "single", tmp_path / "first", max_steps=2, **start).model
    assert not list((tmp_path / "first").glob("*.py"))
    stock = transformers.pipeline("text-classification", str(tmp_path / "first"), device="cpu")
    assert next(hf_reprlearn.predict(tmp_path / "first", "don't tin")) == pytest.approx(stock("don't tin")[0], abs=1e-5)
    further = start | {"model_name_or_path": tmp_path / "first", "max_steps": 1, "learning_rate": 0}
    kept = learn("glue/encoder", "single", tmp_path / "kept", **further).model
    torch.testing.assert_close(kept.state_dict(), first.state_dict())
    other = learn("glue/encoder", "multi", tmp_path / "other", **further).model
    assert "a new one is trained" in caplog.text
    assert not torch.equal(other.classifier.weight, first.classifier.weight)
    torch.testing.assert_close(other.base_model.state_dict(), first.base_model.state_dict())


def test_a_wide_encoder_trains_alike_with_gradient_checkpointing(tmp_path):
    """Its dense layers may take oneDNN's path, but not when they are checkpointed."""
    start = {"model_name_or_path": save_stock("bert", tmp_path / "wide", intermediate_size=2**13), "max_steps": 2}
    start |= {"max_seq_length": POSITIONS, "optim": "sgd", "max_eval_samples": 8, "max_predict_samples": 8}
    models = [
        learn("glue/encoder", "single", tmp_path / str(on), gradient_checkpointing=on, **start).model
        for on in (False, True)
    ]
    torch.testing.assert_close(*(model.state_dict() for model in models))


def test_a_taggers_encoder_starts_a_classifier(trained, tmp_path):
    model = learn(
        "glue/bilstm", "single", tmp_path, model_name_or_path=trained[0], freeze_encoder=True, max_steps=2
    ).model
    torch.testing.assert_close(model.base_model.state_dict(), trained[1].model.base_model.state_dict())
    assert model.config.labels == NAMES


def train_in_process(name, folder, overrides):
    learn(name, "pair", folder, use_cpu=True, num_train_epochs=1, optim="sgd", **overrides)


@pytest.mark.parametrize("name", ["glue/bow", "glue/encoder"])
def test_two_processes_end_with_the_weights_of_one(name, stock_folders, tmp_path):
    for count in (1, 2):
        overrides = shrunken(name, stock_folders) | {"per_device_train_batch_size": 52 // count}
        if name == "glue/encoder":  # whose head has no dropout
            overrides["model_name_or_path"] = stock_folders["bert"]
        assert in_processes(count, train_in_process, name, tmp_path / str(count), overrides) == [0] * count
    one, two = (load_file(tmp_path / count / "model.safetensors") for count in "12")
    torch.testing.assert_close(two, one, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "kind", "encoder"),
    [("sentence/infersent", "pair", None), ("sentence/use", "mates", None), ("sentence/use", "pair", "bert")],
)
def test_sentence_embeddings_are_learnt_and_load_in_sentence_transformers(name, kind, encoder, stock_folders, tmp_path):
    overrides = {"word_vectors": None, "embedding_size": 16} | ({"hidden_size": 16} if "infersent" in name else {})
    if encoder:
        pairs = write_table(tmp_path / "mates.csv", labelled_rows("mates"))
        overrides = {"model_name_or_path": stock_folders[encoder], "pairs_file": pairs, "num_train_epochs": 3}
    elif kind == "mates":
        overrides |= {"problem_type": "pairs", "learning_rate": 0.1}
    tests = Dataset.from_list(labelled_rows("scored"))
    run = learn(name, kind, tmp_path / "out", test_dataset=tests, **overrides)
    assert run.results["metrics"]["test"]["spearmanr"] > 0.7
    texts = ["cat dog", "Iron, zinc and tin in Oslo."]
    expected = SentenceTransformer(str(tmp_path / "out"), device="cpu").encode(texts)
    np.testing.assert_allclose(hf_reprlearn.embed(tmp_path / "out", texts), expected, atol=1e-4)
    cosine = expected[0] @ expected[1] / np.linalg.norm(expected, axis=1).prod()
    assert next(hf_reprlearn.predict(tmp_path / "out", [texts])) == pytest.approx({"score": cosine}, abs=1e-4)


def test_the_pairs_of_a_pairs_file_count_towards_min_steps(tmp_path):
    files = {"train_file": labelled_rows("pair", 20), "pairs_file": labelled_rows("mates", 80)}
    files = {key: write_table(tmp_path / f"{key}.csv", rows) for key, rows in files.items()}
    steps = {"per_device_train_batch_size": 10, "min_steps": 40, "validation_fraction": 0}
    trainer = hf_reprlearn.build_trainer(
        "sentence/use", word_vectors=None, output_dir=tmp_path / "out", **files, **steps
    )
    assert trainer.args.num_train_epochs == 4


@pytest.mark.parametrize("pooling", [None, "max", "first"])
def test_any_encoder_gives_pooled_vectors(stock_folders, pooling):
    folder = stock_folders["roberta"]
    inputs = transformers.AutoTokenizer.from_pretrained(folder)("Ada met Zoë.", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0].detach()
    expected = {None: states.mean(0), "max": states.amax(0), "first": states[0]}[pooling]
    actual = hf_reprlearn.embed(folder, ["Ada met Zoë.", "A longer text than the first."], pooling=pooling)[0]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_predict_reads_texts_and_tables(topics, tmp_path):
    rows = labelled_rows("single", 9, seed=2)
    table = write_table(tmp_path / "new.csv", [{"id": i, "Body": row["text"]} for i, row in enumerate(rows)])
    for argv in ([row["text"] for row in rows], ["--input_file", table, "--text_column_names", "body"]):
        out = command("predict", topics[0], *argv)[1]
        assert [json.loads(line)["label"] for line in out.splitlines()] == [row["label"] for row in rows]
    assert len(json.loads(command("predict", topics[0], "cat", "--top_k", 2)[1])) == 2


def test_labels_are_matched_in_any_case_and_an_unknown_one_is_refused(topics):
    rows = [row | {"label": row["label"].upper()} for row in labelled_rows("single", seed=1)]
    assert hf_reprlearn.evaluate(topics[0], Dataset.from_list(rows)) == topics[1].results["metrics"]["test"]
    with pytest.raises(UserError, match="'plant', which the model lacks"):
        hf_reprlearn.evaluate(topics[0], Dataset.from_list([*rows, {"text": "oak", "label": "plant"}]))
    with pytest.raises(UserError, match="reads single texts"):
        hf_reprlearn.evaluate(topics[0], Dataset.from_list(labelled_rows("pair")))


@pytest.mark.parametrize(("task", "name", "rows"), [("rte", "RTE.tsv", 3000), ("stsb", "STS-B.tsv", 1379)])
def test_a_submission_has_the_models_prediction_for_each_test_row(task, name, rows, data_dir, tmp_path):
    data = {"task_name": task, "data_dir": data_dir / "glue"}
    hf_reprlearn.train("glue/bow", output_dir=tmp_path / "out", **data, **FEW)
    flags = [part for key, value in data.items() for part in (f"--{key}", value)]
    assert command("predict", tmp_path / "out", "--submission_dir", tmp_path, *flags)[0] == 0
    header, *lines = (line.split("\t") for line in (tmp_path / name).read_text().splitlines())
    assert (header, [index for index, _ in lines]) == (["index", "prediction"], list(map(str, range(rows))))
    test_file = next((data_dir / "glue" / name.removesuffix(".tsv")).glob("test.*"))
    predicted = map(json.loads, command("predict", tmp_path / "out", "--input_file", test_file)[1].splitlines())
    for (_, written), prediction in zip(lines, predicted, strict=True):
        if task == "rte":
            assert written == prediction["label"]
        else:
            assert float(written) == pytest.approx(np.clip(prediction["score"], 0, 5), abs=1e-3)


def test_distilbert_scores_as_its_card_says(hub, data_dir):
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    assert hf_reprlearn.evaluate(name, task_name="sst2", data_dir=data_dir / "glue")["accuracy"] == 794 / 872


@pytest.mark.parametrize(
    ("name", "kind", "overrides", "message"),
    [
        ("glue/bilstm", "single", {"pooling": "median"}, "choose from max"),
        ("glue/bilstm", "single", {"head": "crf"}, "choose from pooled, esim"),
        ("glue/bilstm", "choices", {}, "--task multiple-choice"),
        ("glue/bow", "single", {"word_vectors": "glove.txt"}, "has no embedding"),
        ("glue/bow", "single", {"hidden_size": 8}, "not a key of bow"),
        ("sentence/use", "single", {"test_dataset": None}, "must have pairs"),
    ],
    ids=str,
)
def test_a_mistake_is_explained_and_nothing_is_written(name, kind, overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        learn(name, kind, tmp_path / "out", **overrides)
    assert not (tmp_path / "out").exists()
