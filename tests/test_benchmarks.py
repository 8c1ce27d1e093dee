"""The harness of `benchmarks/`, with sides that report made-up times."""

import sys
from functools import partial

import pytest

from benchmarks.turns import OURS, Comparison, Side, alike, compare

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")

SIDES = """
from benchmarks.turns import Done

def side(name, log, megabytes, answer):
    print("Libraries print.")
    def turn():
        with open(log, "a") as file:
            file.write(name)
        return Done(work=len(b"x" * megabytes * 10**6) / 10**6, seconds=2, answer=answer, flops=8e9)
    return turn
"""


def test_sides_take_turns_and_each_has_its_own_memory(tmp_path, monkeypatch):
    (tmp_path / "made_up_sides.py").write_text(SIDES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    from made_up_sides import side

    log = tmp_path / "log"
    sides = {OURS: Side(partial(side, "a", log, 10, [1, 2])), "peer": Side(partial(side, "b", log, 110, [1, 3]))}
    ours, peer = compare(Comparison("job", "things", sides, 3, alike))["sides"].values()
    assert log.read_text() == "ababab"
    assert (ours["speeds"], peer["speeds"], ours["gigaflops"]) == ([5] * 3, [55] * 3, [4] * 3)
    assert peer["peak_mb"] - ours["peak_mb"] == pytest.approx(100, abs=5)
    assert peer["check"] == "1 of 2 answers are ours"


def test_a_side_that_fails_is_named():
    with pytest.raises(SystemExit, match="The process of flair stopped"):
        compare(Comparison("job", "things", {"flair": Side(partial(int, "no number"))}))
