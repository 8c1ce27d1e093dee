"""`make test-gpu` itself: when it stops, what it picks and records, and what the docs make of the record."""

import ast
import importlib.util
import json
import os
import sys
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import pytest
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.gpu import __main__ as command
from tests.gpu import packages
from tests.gpu.packages import ROOT
from tests.gpu.plugin import SUITES, is_selected
from tests.gpu.record import problems, summarize

LINES = [
    *({"test": f"tests/ops/test_a.py::test_a[{number}]"} for number in range(4)),
    {"test": "tests/ops/test_a.py::test_a[0]", "outcome": "passed", "seconds": 1},
    {"test": "tests/ops/test_a.py::test_a[0]", "seconds": 2},
    {"test": "tests/ops/test_a.py::test_a[1]", "outcome": "passed"},
    {"test": "tests/ops/test_a.py::test_a[1]", "outcome": "failed", "why": "its teardown raised"},
    {"test": "tests/ops/test_a.py::test_a[2]", "outcome": "skipped", "why": "needs two GPUs"},
    {"test": "tests/ops/test_a.py::test_a[0]"},  # as a worker that is started again reports it
]


def test_without_a_gpu_nothing_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match=r"sees no CUDA device.*DEVICE=cpu"):
        command.main(["--record", str(tmp_path / "record.json")])
    assert not list(tmp_path.iterdir())


def test_missing_packages_are_named_before_anything_runs(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(packages, "OF_TESTS", ("absent-one", "pytest", "absent-two"))
    with pytest.raises(SystemExit, match=r"lacks absent-one, absent-two\..*make gpu-wheels"):
        command.main(["--device", "cpu"])


def test_the_packages_that_it_asks_for_are_all_that_its_tests_import():
    waiting = [ROOT / "tests/conftest.py", ROOT / "tests/preloaded.py"]
    waiting += [path for folder in SUITES for path in (ROOT / folder).glob("*.py")]
    read, outside = set(), {"sentence_transformers"}  # which `preloaded` names in a string
    while waiting:
        read.add(path := waiting.pop())
        for node in ast.walk(ast.parse(path.read_bytes())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
            if isinstance(node, ast.ImportFrom):
                names = [node.module, *(f"{node.module}.{each}" for each in names)]
            for name in names:
                if not name.startswith(("tests", "benchmarks")):
                    outside.add(name.partition(".")[0])
                elif (file := ROOT / f"{name.replace('.', '/')}.py").is_file() and file not in read:
                    waiting.append(file)
    asked = {canonicalize_name(Requirement(each).name) for each in packages.requirements()}
    providers = packages_distributions()
    outside -= {*sys.stdlib_module_names, "hf_reprlearn", "reprlearn_cli"}
    assert {name for name in outside if asked.isdisjoint(map(canonicalize_name, providers[name]))} == set()


@pytest.mark.parametrize(
    ("name", "parameters", "on_gpu", "in_rehearsal"),
    [
        ("tests/conformance/a.py", {"case": SimpleNamespace(device="cuda")}, True, False),
        ("tests/conformance/a.py", {"case": SimpleNamespace(device="cpu")}, False, True),
        ("tests/conformance/a.py", {}, False, False),
        ("tests/ops/a.py", {"backend": "auto", "device": "cuda"}, True, False),
        ("tests/ops/a.py", {"backend": "numba", "device": "cpu"}, False, False),
        ("tests/tasks/conformance/a.py", {"name": "translation"}, True, True),
    ],
)
def test_the_tests_of_one_device_are_picked(name, parameters, on_gpu, in_rehearsal):
    assert [is_selected(name, parameters, device) for device in ("cuda", "cpu")] == [on_gpu, in_rehearsal]


def test_a_test_counts_once_by_its_worst_outcome():
    record = summarize(LINES) | {"stopped": []}
    assert record["total"] == {"passed": 1, "failed": 1, "skipped": 1, "not_run": 1, "seconds": 3}
    assert record["failed"] == {"tests/ops/test_a.py::test_a[1]": "its teardown raised"}
    assert problems(record) == ["1 tests failed.", "1 tests did not run."]
    assert problems(summarize([]) | {"stopped": []}) == ["No test passed."]
    assert problems(summarize(LINES[4:6]) | {"stopped": []}) == []


def test_a_step_that_takes_too_long_is_stopped():
    assert command.run(["timeit", "import time; time.sleep(60)"], os.environ, 0.1) is None


def test_only_a_whole_run_on_a_gpu_writes_the_record_of_the_docs():
    assert command.parse([]).record == command.RECORD
    for words in (["--device", "cpu"], ["-k", "bilstm"], ["--no_timing"]):
        assert command.parse(words).record == ROOT / "out/test-gpu.json"


def test_the_page_shows_a_record_from_a_gpu_and_no_other(tmp_path):
    spec = importlib.util.spec_from_file_location("render", ROOT / "docs/templates/render.py")
    spec.loader.exec_module(render := importlib.util.module_from_spec(spec))
    assert render.GPU_RECORD == command.RECORD
    render.GPU_RECORD = tmp_path / "record.json"
    assert "**Nothing has run on a GPU.**" in render.pages()[ROOT / "docs/gpus.md"]

    speeds = [{"job": "Viterbi", "unit": "batches", "speeds": {"Ours": [30, 40, 90], "peer": [10, 10, 10]}}]
    record = {"rehearsal": False, "partial": False, "device": "cuda", "gpu": "Made Up", "gpus": 1, "cuda": "13.0"}
    record |= {"date": "2000-01-01", "versions": {"torch": "2.11"}, "workers": 2, "seconds": 9, "crf": speeds}
    record |= summarize(LINES) | {"stopped": ["The tests were stopped."]}
    render.GPU_RECORD.write_text(json.dumps(record))
    page = render.pages()[ROOT / "docs/gpus.md"]
    assert "Nothing has run" not in page
    for text in ("Made Up", "| 1 | 1 | 1 | 1 |", "test_a[1]`", "needs two GPUs", "were stopped", "**4.00x**"):
        assert text in page
    for change in ({"rehearsal": True}, {"partial": True}, {"device": "cpu"}):
        render.GPU_RECORD.write_text(json.dumps(record | change))
        with pytest.raises(SystemExit, match="of a rehearsal or of a part"):
            render.pages()
