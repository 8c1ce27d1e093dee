"""The pytest plugin of `make test-gpu`. It picks the tests of one device, and logs each outcome as it comes."""

import json
import os
from pathlib import Path

import pytest

# The slowest come first, so that no worker ends long after the others.
SUITES = {
    "tests/gpu/": "Half precision, agreement with the CPU, recurrent checkpoints, several GPUs",
    "tests/tasks/conformance/": "Every task: training, resuming, evaluating and predicting",
    "tests/conformance/": "Every model",
    "tests/nn/": "Layers",
    "tests/ops/": "The CRF's recursions and other operations",
}
_FOLLOW_THE_BEST_DEVICE = ("tests/gpu/", "tests/tasks/conformance/")


def is_selected(name, parameters, device):
    """Whether a test runs on this device: it has it for a parameter, or has a case that does, or takes the best one."""
    given = [parameters.get("device"), *(getattr(value, "device", None) for value in parameters.values())]
    named = [each for each in given if isinstance(each, str)]
    if parameters.get("backend") == "numba":  # which a rehearsal would pick, and a GPU never has
        return False
    return device in named if named else name.startswith(_FOLLOW_THE_BEST_DEVICE)


def pytest_addoption(parser):
    parser.addoption("--device")
    parser.addoption("--outcomes", type=Path, help="the file of JSON lines to write")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Log(config.getoption("outcomes")))


def pytest_collection_modifyitems(config, items):
    def parameters(item):
        return item.callspec.params if hasattr(item, "callspec") else {}

    items[:] = [item for item in items if is_selected(item.nodeid, parameters(item), config.getoption("device"))]


def pytest_runtest_teardown():
    """After a failed assertion in a kernel every later call fails. End the worker then, and xdist starts another."""
    import torch

    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        os._exit(1)


class Log:
    """Writes each outcome and prints each failure at once, so that a run which is stopped still leaves what it knew."""

    def __init__(self, path):
        self.path = path

    def write(self, lines):
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(line)}\n" for line in lines)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids):
        self.write({"test": name} for name in ids)

    def pytest_collectreport(self, report):
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report):
        line = {"test": report.nodeid, "seconds": getattr(report, "duration", 0)}
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            why = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]
            line |= {"outcome": "failed", "why": " ".join(why.split())[:300]}
            print(f"\nFAILED {report.nodeid}\n{report.longreprtext}\n{getattr(report, 'capstderr', '')}", flush=True)
        elif report.skipped:
            why = report.wasxfail if hasattr(report, "wasxfail") else report.longrepr[2].removeprefix("Skipped: ")
            line |= {"outcome": "skipped", "why": why}
        elif report.when == "call":
            line["outcome"] = "passed"
        self.write([line])
