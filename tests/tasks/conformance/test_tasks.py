"""Every registered task answers the same questions."""

import contextlib
import csv
import functools
import io
import json
import os
import sys
from collections.abc import Iterator
from operator import getitem
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn.tasks.registry import all_tasks
from hf_reprlearn.training.recipe import catalogue
from hf_reprlearn.training.recipe.plan import load_recipe
from tests.docs.examples import write_tiny_recipes
from tests.support import DEVICE, IS_GPU_RUN, for_gpus, run_card
from tests.tasks.conformance.cases import CASES
from tests.workers import command

TABLES = ["csv", "tsv", "json", "jsonl", "parquet"]
TRAINED = [name for name, case in CASES.items() if case.recipe]
PREDICTING = [name for name, case in CASES.items() if case.inputs]
RESCORED = [name for name, case in CASES.items() if case.rescore]
STEPS = 30


def write_table(path, rows):
    """A format without lists gets them as JSON."""
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix in (".json", ".jsonl"):
        text = json.dumps(rows) if path.suffix == ".json" else "".join(f"{json.dumps(row)}\n" for row in rows)
        path.write_text(text, encoding="utf-8")
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t")
            writer.writerow(rows[0])
            writer.writerows([json.dumps(v) if isinstance(v, list | dict) else v for v in row.values()] for row in rows)
    return path


@contextlib.contextmanager
def determinism_undone():
    """With `full_determinism` the stock `Trainer` changes the whole process."""
    try:
        with mock.patch.dict(os.environ):
            yield
    finally:
        torch.use_deterministic_algorithms(False)
        torch.backends.cudnn.deterministic = False


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Trains a task's recipe, shrunken, on its case's rows."""
    write_tiny_recipes(recipes := tmp_path_factory.mktemp("recipes"))

    def run(name, folder, **overrides):
        flags = {"max_steps": STEPS, "learning_rate": 0.03, "warmup_steps": 0, "save_steps": 20}
        flags |= {} if name == "word-vectors" else {"eval_steps": STEPS, "min_validation_examples": 0}
        flags |= {"full_determinism": True} if IS_GPU_RUN else {}  # which a GPU needs to resume exactly
        if CASES[name].starts_from:
            flags["model_name_or_path"] = CASES[name].starts_from(recipes / name)
        if "train_file" not in overrides:
            flags["train_file"] = write_table(recipes / f"{name}.jsonl", CASES[name].rows)
        with mock.patch.object(catalogue, "RECIPES_DIR", recipes), determinism_undone():
            return hf_reprlearn.train(CASES[name].recipe, output_dir=folder, **flags | CASES[name].flags | overrides)

    return run


@pytest.fixture(scope="module")
def model_of(train, tmp_path_factory):
    """Gives the folder, with its checkpoints, and the return value of a task's run. Tests only read them."""

    @functools.cache
    def trained(name):
        if CASES[name].runs:
            return trained(CASES[name].runs)
        folder = tmp_path_factory.mktemp(name)
        return folder, train(name, folder, keep_checkpoints=True, save_total_limit=9)

    return trained


def examples_of(case, rows):
    """Return the cells of each row that `predict` reads, and the same as the pipeline takes them."""
    cells = list(map(case.inputs, rows))
    if "image" in cells[0]:
        return cells, [each["image"] for each in cells]
    if "text" not in cells[0] and "question" not in cells[0]:
        return cells, [list(each.values()) for each in cells]
    return cells, [each["text"] if len(each) == 1 else each for each in cells]


def as_line(example):
    if isinstance(example, list):
        return ", ".join(map(str, example))
    if isinstance(example, str) or "question" in example:
        return example if isinstance(example, str) else json.dumps(example)
    return "\t".join([example["text"], *example.get("choices", [example.get("text_pair")])])


def plain(results):
    """Make results comparable, whether they were printed or not, and whatever shared their batch."""
    text = json.dumps(list(results), default=lambda array: array.tolist())
    return json.loads(text, parse_float=lambda number: round(float(number), 7))


def approximately(results, within=1e-4):
    return json.loads(json.dumps(plain(results)), parse_float=lambda number: pytest.approx(float(number), abs=within))


def test_every_registered_task_has_a_case_and_every_gap_a_reason():
    built_in = {name for name, task in all_tasks().items() if task.__module__.startswith("hf_reprlearn.")}
    assert {name.partition(".")[0] for name in CASES} == built_in
    assert all(bool(case.exempt) != bool(case.inputs and case.rescore) for case in CASES.values())
    assert all(bool(case.recipe) != bool(case.runs) for case in CASES.values())


@pytest.mark.parametrize("name", PREDICTING)
def test_the_command_the_function_and_the_pipeline_agree_on_every_form_of_input(name, model_of, tmp_path, monkeypatch):
    case, folder = CASES[name], model_of(name)[0]
    cells, examples = examples_of(case, [case.rows[at] for at in (2, 0, 3, 0)])
    pipeline = hf_reprlearn.pipeline(model=folder, **case.parameters)
    expected = approximately(map(case.unwrap, pipeline(iter(examples))))
    assert len(expected) == len(examples)
    assert [plain(map(case.unwrap, pipeline(iter([each]))))[0] for each in examples] == expected
    assert plain(hf_reprlearn.predict(folder, examples, **case.parameters)) == expected

    flags = [f"--no-{key}" if value is False else f"--{key}={value}" for key, value in case.parameters.items()]

    def printed(*words):
        status, out, err = command("predict", folder, *words, *flags)
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    lines = "".join(f"{as_line(example)}\n" for example in examples)
    files = [write_table(tmp_path / f"new.{suffix}", cells) for suffix in TABLES]
    if "question" not in cells[0]:  # whose lines are JSON, and whose arguments need a --context
        (tmp_path / "new.txt").write_text(lines, encoding="utf-8")
        files.append(tmp_path / "new.txt")
        assert printed(*lines.splitlines()) == expected
    for file in files:
        assert printed("--input_file", file) == expected, file.name
        assert plain(hf_reprlearn.predict(folder, input_file=file, **case.parameters)) == expected, file.name
    monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
    assert printed() == expected


@pytest.mark.parametrize("name", PREDICTING)
def test_a_collection_gives_a_list_and_a_missing_value_is_named_by_its_place(name, model_of):
    case = CASES[name]
    cells, examples = examples_of(case, case.rows[:2])
    pipeline = hf_reprlearn.pipeline(model=model_of(name)[0], **case.parameters)
    expected, table = approximately(pipeline(examples)), Dataset.from_dict({"input": examples})
    collections = [np.array(examples), pd.DataFrame(cells) if len(cells[0]) > 1 else pd.Index(examples)]
    collections += [pd.Series(examples, index=[1, 0]), table["input"]]
    for collection in collections:
        found = pipeline(collection)
        assert isinstance(found, list)
        assert plain(found) == expected, type(collection)
    assert isinstance(pipeline(table.to_iterable_dataset()), Iterator)
    for missing in (None, np.nan, pd.NA):
        with pytest.raises(hf_reprlearn.UserError, match="position 1 is missing"):
            pipeline([examples[0], missing])
    loaded = {"tokenizer": pipeline.tokenizer, **case.parameters}
    assert len(list(hf_reprlearn.predict(pipeline.model, pd.Series(examples), **loaded))) == 2
    for function in (pipeline, functools.partial(hf_reprlearn.embed, pipeline.model, tokenizer=pipeline.tokenizer)):
        with pytest.raises(hf_reprlearn.UserError, match=r"position 0 \(index 'b'\) is missing"):
            function(pd.Series([None, examples[0]], index=["b", "a"]))
    if len(cells[0]) > 1:
        with pytest.raises(hf_reprlearn.UserError, match=r"position 0 \(index 7\) has a missing value"):
            pipeline(pd.DataFrame([cells[0] | {next(iter(cells[0])): np.nan}], index=[7]))


@pytest.mark.parametrize("name", TRAINED)
def test_every_table_format_gives_the_same_training_data(name, tmp_path):
    def digest(**data):
        overrides = {key: value for key, value in data.items() if key == "train_file"} | CASES[name].flags
        task = load_recipe(CASES[name].recipe, overrides, own_data="train" in data).task
        return task.load_splits(0, {key: value for key, value in data.items() if key == "train"}).digest

    dataset, heads = Dataset.from_list(CASES[name].rows), CASES[name].flags.get("tasks")
    expected = digest(train={head["name"]: dataset for head in heads} if heads else dataset)
    for suffix in TABLES:
        assert digest(train_file=write_table(tmp_path / f"train.{suffix}", CASES[name].rows)) == expected, suffix


@pytest.mark.parametrize("name", RESCORED)
def test_evaluate_scores_what_predict_returns(name, model_of, tmp_path):
    case, folder = CASES[name], model_of(name)[0]
    rows = case.scored_rows or case.rows
    scores = hf_reprlearn.evaluate(folder, test_file=write_table(tmp_path / "test.jsonl", rows), **case.parameters)
    by_hand = case.rescore(list(hf_reprlearn.predict(folder, examples_of(case, rows)[1], **case.parameters)), rows)
    assert by_hand > 0
    assert functools.reduce(getitem, case.metric, scores) == pytest.approx(by_hand, abs=1e-4)


@pytest.mark.parametrize("name", TRAINED)
def test_a_run_resumes_to_the_same_weights(name, train, model_of, tmp_path):
    folder, whole = model_of(name)
    resumed = train(name, tmp_path, resume_from_checkpoint=folder / "checkpoint-20")
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    assert resumed.results["metrics"] == whole.results["metrics"]


@pytest.mark.parametrize("name", TRAINED)
def test_the_example_on_the_card_runs_and_the_hub_takes_the_model(name, model_of, loopback_hub, monkeypatch, capsys):
    folder = model_of(name)[0]
    assert run_card(folder, monkeypatch, capsys).strip()
    status, _, err = loopback_hub.client(command, "push", folder, "model")
    assert status == 0, err
    assert {"README.md", "model.safetensors", "results.json"} <= loopback_hub.repos["tester/model"].branches[
        "main"
    ].keys()


@for_gpus
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("name", TRAINED)
def test_a_run_in_any_precision_takes_the_gpu_and_predicts_the_same_on_a_cpu(name, precision, train, tmp_path):
    case, flags = CASES[name], {"full_determinism": False} | ({} if precision == "fp32" else {precision: True})
    flags |= {"cpu_kernels": False, "num_threads": None} if name == "word-vectors" else {}
    model, _, results = train(name, tmp_path, **flags)
    assert (model.device.type, model.dtype, results["steps"]) == (DEVICE, torch.float32, STEPS)
    assert results["hardware"]["device"] == (torch.cuda.get_device_name() if DEVICE == "cuda" else "cpu")
    json.dumps(results["metrics"], allow_nan=False)
    if case.inputs:
        examples = examples_of(case, case.rows[:4])[1]
        own, on_cpu = (hf_reprlearn.pipeline(model=tmp_path, device=each, **case.parameters) for each in (None, "cpu"))
        assert own.model.device.type == DEVICE
        assert plain(own(examples)) == approximately(on_cpu(examples), 1e-3)
