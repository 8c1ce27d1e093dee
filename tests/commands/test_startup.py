"""What a command does before it imports torch, and what prediction does without."""

import gc
import importlib
import json
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import transformers

import hf_reprlearn
from hf_reprlearn.commands import known_keys
from hf_reprlearn.commands.indexing import build_index
from hf_reprlearn.commands.private_api import training_keys
from hf_reprlearn.modeling.registry import ARCHITECTURES
from hf_reprlearn.options import field_types
from hf_reprlearn.tasks import flags
from hf_reprlearn.tasks.imports import paused_collection
from hf_reprlearn.tasks.index import read_index
from hf_reprlearn.tasks.outline import TaskOutline
from hf_reprlearn.tasks.registry import student_of, task_modules, task_named
from hf_reprlearn.training.recipe.arguments import ModelArguments, RunArguments
from hf_reprlearn.training.recipe.catalogue import bundled_recipes
from hf_reprlearn.training.recipe.plan import config_keys, load_recipe
from reprlearn_cli import COMMANDS
from tests import overheads
from tests.workers import command

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored/format-1"
EXPORT, TAGGER = STORED / "export", STORED / "RecurrentForTokenClassification"
TEXT = "Angela Merkel visited Lisbon."

# Runs command lines as the `reprlearn` program does, one after another.
PROGRAM = """
import contextlib, io, json, sys
from reprlearn_cli import main
results = []
for sys.argv[1:] in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
    results.append([status, out.getvalue(), err.getvalue()])
print(json.dumps([results, list(sys.modules)]))
"""


def in_new_interpreter(lines):
    """Return the status, stdout and stderr of each command line, and the modules that they have imported."""
    given = json.dumps([list(map(str, line)) for line in lines])
    done = subprocess.run([sys.executable, "-c", PROGRAM, given], cwd=ROOT, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    results, modules = json.loads(done.stdout)
    return list(map(tuple, results)), set(modules)


@pytest.fixture
def early(monkeypatch):
    """Make the checks that a command makes before it has imported the library."""
    for module in (known_keys, flags):
        monkeypatch.setattr(module, "is_deferred", lambda: True)


def test_the_index_is_that_of_the_code():
    own = {name: each for name, each in ARCHITECTURES.items() if each.config_class.__module__.startswith("hf_reprl")}
    with mock.patch.dict(ARCHITECTURES, own, clear=True):  # other tests register more
        built = build_index()
    assert built == read_index(), "Run `python -m hf_reprlearn.commands.indexing`."


@pytest.mark.parametrize("name", read_index()["tasks"])
def test_an_outline_stands_for_its_task(name):
    outline, task = TaskOutline(name, read_index()["tasks"][name]), task_named(name)
    for attribute in ("name", "auto_class", "pipeline_class", "reads_text", "needs_words"):
        assert getattr(outline, attribute) == getattr(task, attribute)
    earlier = [other for other in read_index()["tasks"] if other < name]  # they would win if all were imported
    stock = [ending for other in earlier for ending in task_named(other).class_name_endings]
    assert not [ending for ending in stock if ending.endswith(outline.class_name_endings)]


def test_an_outline_refuses_the_model_that_its_task_refuses():
    outline = TaskOutline(name := "text-classification", read_index()["tasks"][name])
    labels = dict(enumerate(importlib.import_module(task_named(name).__module__).NO_CLASSES))
    with pytest.raises(hf_reprlearn.UserError, match="gives cosines, but no classes"):
        outline.check_runnable(transformers.PreTrainedConfig(task="sentence-similarity", id2label=labels), "out")


@pytest.mark.parametrize("name", ["TrainingArguments", "Seq2SeqTrainingArguments"])
def test_the_keys_in_the_source_of_transformers_are_its_fields(name):
    assert training_keys(name) >= field_types(getattr(transformers, name)).keys()
    assert "learning_rat" not in training_keys(name)


def test_help_imports_no_torch():
    lines = [[name, "--help"] for name in COMMANDS] + [["predict", "--submission_dir", "--help"]]
    results, modules = in_new_interpreter(lines)
    assert not modules & {"torch", "transformers", "datasets"}
    for line, (status, out, _) in zip(lines, results, strict=True):
        assert (status, out.split()[:3]) == (0, ["usage:", "reprlearn", line[0]])


def test_a_mistake_gets_the_librarys_message_without_torch(tmp_path):
    (tmp_path / "mistaken.yaml").write_text("hiden_size: 8\n")
    (tmp_path / "packed.txt.gz").touch()
    lines = f"""
        train quickstart --learning_rat 1 --output_dir {tmp_path}/out
        train quickstart --task translation --generation_num_beam 2
        train quickstrat
        train {tmp_path}/mistaken.yaml
        train quickstart --train_file {tmp_path}/absent.conll --output_dir {tmp_path}/out
        train quickstart --model_name_or_path ./absent --output_dir {tmp_path}/out
        train conll2003/bilstm-crf --data_dir {tmp_path}/absent --output_dir {tmp_path}/out
        distill quickstart --teacher {TAGGER} --unlabled_file x
        compare --time_budge 1
        probe {TAGGER} --neighbours 1
        probe {TAGGER} --input_file {tmp_path}/absent.txt
        evaluate {TAGGER} --test_fil x
        evaluate {TAGGER} --test_file {tmp_path}/absent.conll
        evaluate {TAGGER} --dataset_name conll2003 --data_dir {tmp_path}/absent
        evaluate ./absent --test_file {tmp_path}/mistaken.yaml
        convert x --max_word 1
        convert {tmp_path}/absent.vec --output_dir {tmp_path}/out
        embed {tmp_path}/absent.vec cat
        export ./absent --output_dir {tmp_path}/out
        push ./absent your-name/ner --dry_run
        predict ./absent text
        predict {TAGGER} --input_file {tmp_path}/packed.txt
        predict {EXPORT} text --top_k 2
        predict {EXPORT} text --ignore_labels NONE
        predict {EXPORT} text --plain
    """
    lines = list(map(shlex.split, lines.strip().splitlines()))
    by_argparse = [[name, "x", "--outputfile", "y"] for name in ("predict", "embed", "sample", "plot", "recipes")]
    results, modules = in_new_interpreter(lines + by_argparse)
    assert not modules & {"torch", "transformers", "datasets"}
    assert [status for status, _, _ in results] == [2] * len(results)
    with mock.patch("hf_reprlearn.commands.predict.exported_predictor", return_value=None):
        assert results[: len(lines)] == [command(*line) for line in lines]
    assert all("unrecognized arguments" in err for _, _, err in results[len(lines) :])


def test_no_valid_key_is_refused_early(early):
    for name in bundled_recipes():
        known_keys.check_recipe_keys(name, {})
    for name in read_index()["tasks"]:
        task = task_named(name)
        keys = field_types(task.arguments_class, task.training_class, ModelArguments, RunArguments) | config_keys()
        known_keys.check_recipe_keys("quickstart", dict.fromkeys([*keys, "seeds"]) | {"task": name})
    student = student_of(type(load_recipe("quickstart", {}).task))
    known_keys.check_recipe_keys("quickstart", dict.fromkeys(field_types(student.arguments_class), "x"))


@pytest.mark.parametrize(
    "name", ["train", "train.", "train.en", "train.eng_Latn", "test", "data.zip/train.csv", "data.xlsx/Sheet", "."]
)
def test_no_valid_file_is_refused_early(early, name, tmp_path):
    for file in ("train.en.gz", "train.de.gz", "test-src.en.sgm", "test-ref.de.sgm", "data.zip", "data.xlsx"):
        (tmp_path / file).touch()
    outputs = dict.fromkeys(["output_file", "errors_file", "predictions_file"], str(tmp_path / "new.txt"))
    others = {"input_file": "-", "test_file": "null", "model": "your-name/ner", "pairs_file": True}
    flags.check_paths({"train_file": f"{tmp_path}/{name}"} | outputs | others)
    with pytest.raises(hf_reprlearn.UserError, match="does not exist"):
        flags.check_paths({"unlabeled_file": [f"{tmp_path}/{name}", f"{tmp_path}/dev"]})


def test_an_export_predicts_as_its_pipeline_does_without_torch(tmp_path):
    (table := tmp_path / "texts.csv").write_text(f'id,text\n1,{TEXT}\n2,\n3,"Zoë, and\nAda"\n', encoding="utf-8")
    choices = [
        [TEXT, "", "--task", "ner", "--device", "cpu", "--seed", 1],
        [TEXT, "--aggregation_strategy", "none", "--ignore_labels", "--split_into", "none"],
        ["--input_file", table, "--least_confident_first"],
        *(["--input_file", table, "--output_format", name] for name in ("json", "csv", "conll", "label-studio")),
    ]
    lines = [["predict", EXPORT, *each] for each in choices]
    results, modules = in_new_interpreter(lines)
    assert not modules & {"torch", "transformers", "datasets"}
    assert all(status == 0 and out for status, out, _ in results)
    with mock.patch("hf_reprlearn.commands.predict.exported_predictor", return_value=None):
        assert results == [command(*line) for line in lines]


def test_an_exports_predictor_has_the_flags_and_formats_of_its_pipeline():
    modules = map(importlib.import_module, task_modules("exported"))
    found = {name: each for module in modules for name, each in getattr(module, "PREDICTORS", {}).items()}
    assert found.keys() >= {"token-classification", "text-classification", "sentence-similarity"}
    for name, predictor in found.items():
        pipeline = task_named(name).pipeline_class
        assert field_types(predictor.parameters_class) == field_types(pipeline.parameters_class)
        assert predictor.writers == pipeline.writers


def test_a_torch_model_predicts_without_the_code_of_training():
    lines = [
        ["predict", TAGGER, TEXT],
        ["predict", STORED / "DanForSequenceClassification", TEXT, "--task", "sentiment-analysis"],
        ["predict", STORED / "BidafForQuestionAnswering", "Who?", "--context", TEXT],
        ["predict", STORED / "TransformerForTranslation-transformer", TEXT, "--max_new_tokens", 3],
        ["predict", STORED / "RecurrentForCausalLM", TEXT, "--max_new_tokens", 3, "--no-do_sample"],
    ]
    results, modules = in_new_interpreter(lines)
    assert [(status, len(out.splitlines()) > 0) for status, out, _ in results] == [(0, True)] * len(lines), results
    assert not modules & {"datasets", "evaluate", "pandas", "pyarrow", "sacrebleu", "sklearn", "transformers.trainer"}
    assert not [name for name in modules if name.startswith(("hf_reprlearn.data.", "hf_reprlearn.training."))]


@pytest.mark.parametrize("is_on", [True, False])
def test_garbage_collection_is_left_as_it_was(is_on, monkeypatch):
    monkeypatch.setattr(gc, "get_freeze_count", overheads.count_frozen)
    frozen = gc.get_freeze_count() > 0
    try:
        gc.enable() if is_on else gc.disable()
        with pytest.raises(ImportError), paused_collection():
            assert not gc.isenabled()
            raise ImportError
        assert (gc.isenabled(), gc.get_freeze_count() > 0) == (is_on, frozen)
    finally:
        gc.enable()
