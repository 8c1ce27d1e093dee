"""Run the tests that have a CUDA case, time the CRF, and write a record. This needs no network and no installation."""

import argparse
import contextlib
import datetime
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.gpu import packages
from tests.gpu.packages import ROOT

RECORD = ROOT / "tests/gpu/record.json"
_SHOWN = ("torch", "transformers", "huggingface_hub", "accelerate", "datasets", "peft", "pytorch-crf")
_SECONDS_IN_ALL, _SECONDS_FOR_TIMING = 460, 120
_MOST_WORKERS = 12  # each takes a CUDA context of about 0.7 GB


def parse(words):
    parser = argparse.ArgumentParser("python -m tests.gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu is a rehearsal")
    parser.add_argument("-k", help="run only the tests that this expression of pytest picks")
    parser.add_argument("--no_timing", action="store_true", help="do not time the CRF")
    parser.add_argument("--workers", type=int, default=min(len(os.sched_getaffinity(0)), _MOST_WORKERS))
    parser.add_argument("--seconds", type=float, help=f"stop after so many; on a GPU, {_SECONDS_IN_ALL} by default")
    parser.add_argument("--record", type=Path, help="the file to write; out/test-gpu.json unless it is for the docs")
    arguments = parser.parse_args(words)
    arguments.rehearsal, arguments.partial = arguments.device == "cpu", bool(arguments.k or arguments.no_timing)
    arguments.seconds = arguments.seconds or (float("inf") if arguments.rehearsal else _SECONDS_IN_ALL)
    is_for_docs = not (arguments.rehearsal or arguments.partial)
    arguments.record = arguments.record or (RECORD if is_for_docs else ROOT / "out/test-gpu.json")
    return arguments


def find_gpus():
    """Return what the record says of the GPUs."""
    if not packages.version("torch"):
        raise SystemExit(f"{sys.executable} has no torch. Name the machine's own Python: make test-gpu PYTHON=...")
    import torch

    if not torch.cuda.is_available():
        raise SystemExit(
            f"torch {torch.__version__} of {sys.executable} sees no CUDA device, so nothing was run. Name another "
            "Python with PYTHON=..., or rehearse on the CPU: make test-gpu DEVICE=cpu"
        )
    return {"gpu": torch.cuda.get_device_name(0), "gpus": torch.cuda.device_count(), "cuda": torch.version.cuda}


def check_packages(site):
    """Stop if a package is missing. Return a line for each whose version is not one that we declare."""
    packages.provide(site)
    missing, unfit = packages.unmet(packages.requirements())
    if missing:
        carried = ", ".join(packages.CARRIED)
        raise SystemExit(
            f"{sys.executable} lacks {', '.join(missing)}. Install what is missing. For a machine without a network, "
            f"`make gpu-wheels` puts {carried} in {packages.WHEELS.name}/, to be copied with the checkout."
        )
    for line in unfit:
        print(f"Going on, although {line}.", flush=True)
    return unfit


def environment(scratch, gpus):
    """The tests see one GPU, or the stock `Trainer` would take them all. Those that want two are told which."""
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")[:gpus]
    own = {name: value for name, value in os.environ.items() if not name.startswith("REPRLEARN_")}
    path = [ROOT, scratch / "site", *filter(None, [os.environ.get("PYTHONPATH")])]
    return own | {
        "CUDA_VISIBLE_DEVICES": "".join(names[:1]),
        "REPRLEARN_TEST_GPUS": ",".join(names[:2]),
        "REPRLEARN_GPU_REHEARSAL": "0" if gpus else "1",
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OMP_NUM_THREADS": "1",
        "HF_HOME": str(scratch / "home"),
        "HF_HUB_OFFLINE": "1",
        "USE_HUB_KERNELS": "NO",  # which a stock model would download for a GPU
    }


def run(words, variables, seconds):
    """Run a module, and return its exit status, or None if it took too long. None of its children outlives it."""
    process = subprocess.Popen([sys.executable, "-m", *map(str, words)], cwd=ROOT, env=variables, process_group=0)
    try:
        return process.wait(None if seconds == float("inf") else max(seconds, 0))
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def time_crf(arguments, scratch, variables, seconds):
    """Return the speeds, and why there are none. This comes before the tests, while the device is idle."""
    if arguments.no_timing:
        return [], []
    print("Timing the CRF.", flush=True)
    status = run(["tests.gpu.timing", arguments.device, scratch / "crf.json"], variables, seconds)
    if status != 0:
        return [], [f"Timing the CRF {'took too long' if status is None else 'failed'}."]
    return json.loads((scratch / "crf.json").read_bytes()), []


def run_tests(arguments, scratch, variables, seconds):
    """Return the plugin's lines, and why pytest did not finish."""
    from tests.gpu.plugin import SUITES

    (log := scratch / "outcomes.jsonl").touch()
    words = ["pytest", *SUITES, "-p", "xdist.plugin", "-p", "tests.gpu.plugin", "-p", "no:cacheprovider"]
    words += [f"--numprocesses={arguments.workers}", "--dist=worksteal", "--continue-on-collection-errors"]
    words += [f"--device={arguments.device}", f"--outcomes={log}", f"--basetemp={scratch / 'tests'}"]
    words += ["-q", "--tb=short", "--no-summary", "-k", arguments.k or ""]
    status = run(words, variables, seconds)
    lines = [json.loads(line) for line in log.read_text("utf-8").split("\n")[:-1]]
    why = f"The tests were stopped after {arguments.seconds:.0f} seconds." if status is None else "pytest broke off."
    return lines, [] if status in (0, 1) else [why]


def main(words=None):
    started, arguments = time.monotonic(), parse(words)

    def seconds_left():
        return arguments.seconds - (time.monotonic() - started)

    machine = {"gpu": None, "gpus": 0, "cuda": None} if arguments.rehearsal else find_gpus()
    with tempfile.TemporaryDirectory(prefix="gpu-", ignore_cleanup_errors=True) as folder:
        unfit = check_packages((scratch := Path(folder)) / "site")
        from tests.gpu.record import describe, problems, summarize  # which import pytest, now known to be there

        versions = {"Python": platform.python_version()} | {name: packages.version(name) for name in _SHOWN}
        print(machine["gpu"] or "A rehearsal on the CPU", *map(" ".join, versions.items()), sep=", ", flush=True)
        variables = environment(scratch, machine["gpus"])
        speeds, untimed = time_crf(arguments, scratch, variables, min(seconds_left(), _SECONDS_FOR_TIMING))
        lines, unfinished = run_tests(arguments, scratch, variables, seconds_left())
    record = {"rehearsal": arguments.rehearsal, "partial": arguments.partial, "device": arguments.device, **machine}
    record |= {"date": datetime.date.today().isoformat(), "versions": versions, "undeclared_versions": unfit}
    record |= {"workers": arguments.workers, "seconds": round(time.monotonic() - started)}
    record |= {"stopped": untimed + unfinished, "crf": speeds, **summarize(lines)}
    arguments.record.parent.mkdir(parents=True, exist_ok=True)
    arguments.record.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    print("", *describe(record), f"The record is {arguments.record}.", sep="\n")
    return 1 if problems(record) else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the children are ended too
    sys.exit(main())
