"""What every model promises to other processes, other people and later releases."""

import ast
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import safetensors.torch
import torch
from safetensors.torch import load_file
from transformers import AutoModelForMultipleChoice, Trainer, TrainingArguments

from hf_reprlearn import UserError
from tests.conformance.batches import FEATURES
from tests.conformance.cases import CASES, WITH_LOSS
from tests.stored.store import STORED
from tests.support import scramble
from tests.workers import in_processes

ON_CPU = [case for case in CASES if case.device == "cpu"]
every_model = pytest.mark.parametrize("case", ON_CPU, ids=lambda case: case.name)


def save(case, folder):
    model, tokenizer = case.build()
    scramble(model).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def push_and_load(case):
    model, tokenizer = case.build()
    scramble(model).push_to_hub(repo := f"tester/{case.name}")
    tokenizer.push_to_hub(repo)
    actual = case.auto_class.from_pretrained(repo)(**case.batch(case.load_tokenizer(repo)))
    torch.testing.assert_close(dict(actual), dict(model(**case.batch(tokenizer))), rtol=0, atol=0)


@every_model
def test_a_pushed_model_loads_without_a_trust_flag(case, loopback_hub):
    loopback_hub.client(push_and_load, case)
    assert "modeling_reprlearn.py" in loopback_hub.repos[f"tester/{case.name}"].branches["main"]


STRANGER = """
import json, sys, torch, transformers
for folder, auto_class in json.loads(sys.argv[1]):
    model = getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=True)
    if model.main_input_name == "features":
        inputs = {"features": torch.ones(1, model.config.num_features)}
    elif model.main_input_name == "pixel_values":
        inputs = {"pixel_values": torch.eye(8).repeat(1, *[2] * (model.config.head == "relative_position"), 3, 1, 1)}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
        tokenizer.save_pretrained(folder + "-again")
        inputs = tokenizer("Ada met Zoë.", return_tensors="pt")
    inputs = {name: values[None] if "Choice" in auto_class else values for name, values in inputs.items()}
    inputs |= {"decoder_input_ids": inputs["input_ids"]} if "Seq2Seq" in auto_class else {}
    print(json.dumps(model(**inputs)[0].tolist()))
    model.save_pretrained(folder + "-again")
"""


NOT_INSTALLED = """
import sys
class Hiding:
    def find_spec(name, *args):
        if name == "hf_reprlearn":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, Hiding)
"""


def stranger(folders, home, prelude=""):
    command = [sys.executable, "-c", prelude + STRANGER, json.dumps(folders)]
    variables = os.environ | {"HF_MODULES_CACHE": str(home)}
    return subprocess.run(command, capture_output=True, text=True, env=variables, stdin=subprocess.DEVNULL, check=False)


def test_without_our_import_every_model_loads_through_its_shim_and_saves_again(tmp_path):
    cases = [case for case in ON_CPU if case.has_stock_auto_class]  # the other Auto classes come with our import
    saved = {case.name: save(case, tmp_path / case.name) for case in cases}
    result = stranger([(str(tmp_path / case.name), case.auto_class.__name__) for case in cases], tmp_path / "modules")
    assert result.returncode == 0, result.stderr
    for (name, (model, tokenizer)), line in zip(saved.items(), result.stdout.splitlines(), strict=True):
        reads_text = callable(tokenizer)
        inputs = tokenizer("Ada met Zoë.", return_tensors="pt") if reads_text else {"features": torch.ones(1, FEATURES)}
        if model.main_input_name == "pixel_values":
            inputs = {"pixel_values": torch.eye(8).repeat(1, *[2] * ("relative_position" in name), 3, 1, 1)}
        inputs |= {"decoder_input_ids": inputs["input_ids"]} if "translation" in name else {}
        expected = model(**{key: values[None] if "choices" in name else values for key, values in inputs.items()})[0]
        torch.testing.assert_close(torch.tensor(json.loads(line)), expected, rtol=1e-4, atol=1e-4)
        first, again = (
            {path.name: path.read_bytes() for path in (tmp_path / each).glob("*.*")} for each in (name, f"{name}-again")
        )
        assert first.keys() == again.keys()
        assert json.loads(first["config.json"])["auto_map"] == json.loads(again["config.json"])["auto_map"]
        of_tokenizer = "generation_config.json" if "translation" in name else "tokenization_reprlearn.py"
        for file in ("model.safetensors", "modeling_reprlearn.py", *[of_tokenizer] * reads_text):
            assert first[file] == again[file], (name, file)
        shim = ast.parse(first["modeling_reprlearn.py"])
        imports = [node for node in ast.walk(shim) if isinstance(node, ast.Import | ast.ImportFrom)]
        assert len(shim.body) == 1 and [node.module for node in imports] == ["hf_reprlearn"]


@pytest.mark.parametrize("auto_class", ["AutoModel", "AutoTokenizer"])
def test_without_the_package_the_shim_says_what_to_install(auto_class, tmp_path):
    save(ON_CPU[0], tmp_path / "model")
    result = stranger([(str(tmp_path / "model"), auto_class)], tmp_path / "modules", NOT_INSTALLED)
    assert "not on PyPI: run `pip install .` in a clone" in result.stderr.splitlines()[-1]
    assert "pip install hf_reprlearn" not in result.stderr
    assert result.returncode == 1


def test_a_stored_shim_still_loads_and_is_replaced_on_saving(tmp_path):
    folder = shutil.copytree(STORED / "format-1" / "CompositeForTokenClassification", tmp_path / "old")
    result = stranger([(str(folder), "AutoModelForTokenClassification")], tmp_path / "modules")
    assert result.returncode == 0, result.stderr
    for name in ("modeling_reprlearn.py", "tokenization_reprlearn.py"):
        assert ["pip install ." in (tmp_path / each / name).read_text() for each in ("old", "old-again")] == [
            False,
            True,
        ]


def damaged(content):
    """Yield a file of weights when it is cut short, and when one weight is missing, extra or reshaped."""
    yield content[:-10]
    weights = safetensors.torch.load(content)
    for name in {min(weights), max(weights)}:  # the encoder's and the head's, in some order
        others = {key: value for key, value in weights.items() if key != name}
        extra = {name: weights[name], f"{name}_l9": weights[name].clone()}
        for change in ({}, extra, {name: weights[name][1:].clone()}):
            yield safetensors.torch.save(others | change, {"format": "pt"})


@every_model
def test_damaged_weights_are_refused(case, tmp_path):
    save(case, tmp_path)
    path = tmp_path / "model.safetensors"
    for content in damaged(path.read_bytes()):
        path.unlink()  # an earlier load may still map it
        path.write_bytes(content)
        with pytest.raises(UserError, match="damaged"):
            case.auto_class.from_pretrained(tmp_path)


def test_another_head_of_the_same_name_is_not_called_damage(tmp_path):
    save(next(case for case in CASES if case.name == "bilstm-pooled-cpu"), tmp_path)
    with pytest.raises(UserError, match="is a RecurrentForSequenceClassification, whose head does not fit"):
        AutoModelForMultipleChoice.from_pretrained(tmp_path)


def train_every_head(folder):
    for case in WITH_LOSS:
        if case.device == "cpu":
            model, tokenizer = case.build()
            size = len(case.rows) // int(os.environ.get("WORLD_SIZE", 1))
            settings = {"optim": "sgd", "learning_rate": 0.1, "max_steps": 3, "remove_unused_columns": False}
            arguments = TrainingArguments(
                Path(folder, case.name), per_device_train_batch_size=size, use_cpu=True, **settings
            )
            trainer = Trainer(scramble(model), arguments, partial(case.collate, tokenizer), case.rows)
            trainer.train()
            trainer.save_model()


def test_two_processes_train_every_head_to_the_weights_of_one(tmp_path):
    assert in_processes(1, train_every_head, tmp_path / "one") == [0]
    assert in_processes(2, train_every_head, tmp_path / "two") == [0, 0]
    for case in WITH_LOSS:
        if case.device == "cpu":
            one, two = (load_file(tmp_path / run / case.name / "model.safetensors") for run in ("one", "two"))
            torch.testing.assert_close(two, one, rtol=0, atol=1e-5)


@pytest.mark.parametrize("case", WITH_LOSS, ids=lambda case: case.name)
def test_a_batch_without_labels_adds_nothing(case):
    """Such a batch keeps a process in step when an epoch's last examples do not reach it."""
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    for labels in case.targets.values():
        batch[labels].fill_(-100)
    loss = scramble(model).train()(**batch).loss
    loss.backward()
    assert loss == 0
    assert not any(parameter.grad.any() for parameter in model.parameters() if parameter.requires_grad)
