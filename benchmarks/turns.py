"""Sides that take turns at one job. Each has a process of its own, and so its own memory and perhaps its own venv.

This module is also that process. It imports only the standard library, and reads memory as Linux gives it.
"""

import gc
import os
import pickle
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

OURS = "Ours"


class Setting(NamedTuple):
    """What a module's `comparisons` gets. `folder` is for its temporary files."""

    data: Path
    folder: Path
    peer_python: str
    scale: float
    device: str
    spacy_python: str | None = None
    weights: Path | None = None
    checkout: Path | None = None

    def size(self, usual: int) -> int:
        return max(round(usual * self.scale), 1)

    def file(self, pattern: str) -> Path:
        if found := next(self.data.glob(pattern), None):
            return found
        raise SystemExit(f"{self.data} has no {pattern}.")


class Done(NamedTuple):
    """The result of one turn.

    Args:
        work: In the comparison's unit.
        seconds: Of the part that counts, if that is not the whole turn.
        answer: For the comparison's `check`.
        flops: Those of the dense layers, for real tokens alone.
    """

    work: float
    seconds: float | None = None
    answer: Any = None
    flops: float = 0


Turn = Callable[[], Done]


class Side(NamedTuple):
    """`start` is pickled. It sets up and warms up in the new process, and returns the turn."""

    start: Callable[[], Turn]
    python: str = sys.executable


class Comparison(NamedTuple):
    """`check` describes a side's last answer, given that and ours."""

    job: str
    unit: str
    sides: dict[str, Side]
    rounds: int = 3
    check: Callable[[Any, Any], str] | None = None


def timed(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def alike(answers: list[Any], ours: list[Any]) -> str:
    return f"{sum(own == other for own, other in zip(answers, ours, strict=True)):,} of {len(ours):,} answers are ours"


def compare(comparison: Comparison) -> dict[str, Any]:
    """Return the record of a comparison. Its lists have a number for each round."""
    with ExitStack() as stack:
        processes = {name: stack.enter_context(_new_process(side)) for name, side in comparison.sides.items()}
        for name, process in processes.items():
            _send(process.stdin, comparison.sides[name].start)
            _answer(name, process)
        turns: dict[str, list[dict[str, Any]]] = {name: [] for name in processes}
        for _ in range(comparison.rounds):
            for name, process in processes.items():
                _send(process.stdin, None)
                turns[name].append(_answer(name, process))
    sides = {name: _summary(own) for name, own in turns.items()}
    if comparison.check:
        for name, own in turns.items():
            sides[name]["check"] = comparison.check(own[-1]["answer"], turns[OURS][-1]["answer"])
    return {"job": comparison.job, "unit": comparison.unit, "sides": sides}


def _summary(turns: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "speeds": [round(turn["work"] / turn["seconds"], 3) for turn in turns],
        "whole_seconds": [round(turn["whole_seconds"], 3) for turn in turns],
        "gigaflops": [round(turn["flops"] / turn["seconds"] / 1e9, 2) for turn in turns if turn["flops"]],
        "peak_mb": turns[-1]["peak_mb"],
    }


def _new_process(side: Side) -> subprocess.Popen[bytes]:
    command, root = [side.python, "-c", "from benchmarks.turns import serve; serve()"], Path(__file__).parents[1]
    return subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _send(pipe: Any, message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _answer(name: str, process: Any) -> Any:
    try:
        return pickle.load(process.stdout)
    except EOFError:
        raise SystemExit(f"The process of {name} stopped. Its error is above.") from None


def serve() -> None:
    """Start the side that comes on standard input, and take a turn for each further message."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer
    turn = pickle.load(requests)()
    if heap := sys.modules.get("hf_reprlearn.training.loop.heap"):  # train as the `train` command does
        turn = heap.owning_process()(turn)
    gc.freeze()  # as our commands do with what they have imported; every side gains from it
    _send(answers, None)
    while requests.peek():
        pickle.load(requests)
        gc.collect()
        start = time.perf_counter()
        done = turn()
        whole = time.perf_counter() - start
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
        peak = max(peak, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024  # a turn may run a command
        measured = {"seconds": done.seconds or whole, "whole_seconds": whole, "peak_mb": round(peak / 1e6)}
        _send(answers, done._asdict() | measured)
