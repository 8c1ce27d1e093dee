import os
import platform
import subprocess
import sys

import pytest

from hf_reprlearn.training.loop import heap

PROGRAM = """
import contextlib, resource, runpy, sys

def faults_of_a_step():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    [b"x" * 2**22 for _ in range(50)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

heap = runpy.run_path(sys.argv[1])
with heap["owning_process"]() if sys.argv[2] == "command" else contextlib.nullcontext(), heap["keeping_freed_memory"]():
    first, second = faults_of_a_step(), faults_of_a_step()
print(second < first / 10, faults_of_a_step() < first / 10)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tunes glibc alone")
@pytest.mark.parametrize(
    ("caller", "settings", "is_kept"),
    [("command", {}, True), ("command", {"MALLOC_TRIM_THRESHOLD_": "100000"}, False), ("python", {}, False)],
)
def test_a_command_keeps_freed_pages_until_the_end_unless_the_user_tunes_the_heap(caller, settings, is_kept):
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, heap.__file__, caller], env=os.environ | settings)
    assert printed.split() == [str(is_kept).encode(), b"False"]
