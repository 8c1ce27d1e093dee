"""Scratch data and caches are private, and scratch data ends with its process."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from numba.core.caching import IndexDataCacheFile

from hf_reprlearn.data.locations import load_hub_splits
from hf_reprlearn.modeling.feature_cache import FeatureCache
from hf_reprlearn.ops.jit import kernel
from hf_reprlearn.storage import scratch

PACKAGE = Path(scratch.__file__).parents[1]
# The package's own `__init__` would import torch, which takes seconds.
START = f"""
import os, signal, sys, types
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with both ignored
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sys.modules["hf_reprlearn"] = types.ModuleType("hf_reprlearn")
sys.modules["hf_reprlearn"].__path__ = [{str(PACKAGE)!r}]
from hf_reprlearn.storage import files, scratch
(scratch.scratch_folder() / "text").write_text("secret")
"""
WRITING = """
with files.write_atomically("out.txt") as stream:
    stream.write(b"secret")
    print(scratch._watcher(os.getpid()).pid, flush=True)
    sys.stdin.read()
"""


def start(code, folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    environment = os.environ | {"TMPDIR": str(folder)}
    return subprocess.Popen([sys.executable, "-c", START + code], cwd=folder, env=environment, **pipes)


def becomes_empty(folder):
    deadline = time.monotonic() + 60
    while any(folder.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(folder.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_signal_leaves_text_or_a_draft_behind(number, tmp_path):
    with start(WRITING, tmp_path) as process:
        process.stdout.readline()
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o700, 0o700]
        os.killpg(process.pid, number)
        process.wait(60)
    assert becomes_empty(tmp_path)


def test_what_a_power_cut_leaves_goes_with_the_next_run_but_nothing_that_is_in_use(tmp_path):
    with start(WRITING, tmp_path) as process:
        watcher = int(process.stdout.readline())
        start("", tmp_path).communicate()
        assert len(list(tmp_path.iterdir())) == 2
        os.kill(watcher, signal.SIGKILL)
        process.kill()
        process.wait()
    assert len(list(tmp_path.iterdir())) == 2
    start("", tmp_path).communicate()
    assert not any(tmp_path.iterdir())


def test_a_forked_child_that_exits_leaves_its_parents_files(tmp_path):
    code = """
import weakref
weakref.finalize(scratch, scratch.remove_own_file, scratch.scratch_folder() / "text", os.getpid())
if not os.fork():
    scratch.scratch_folder()
    sys.exit()
os.wait()
with scratch.scratch_in("."):
    print((scratch.scratch_folder() / "text").read_text())
"""
    assert start(code, tmp_path).communicate()[0] == "secret\n"
    assert not any(tmp_path.iterdir())


def test_a_local_data_set_is_cached_only_as_scratch_data(tmp_path):
    (tmp_path / "train.csv").write_text("text,label\nsecret,1\n")
    (file,) = load_hub_splits(str(tmp_path), None, None)["train"].cache_files
    assert Path(file["filename"]).is_relative_to(scratch.scratch_folder())


def test_only_its_owner_can_read_the_cache_of_features(tmp_path):
    cache = FeatureCache(tmp_path / "cache", "model", 100)
    cache.put({b"text": b"vectors"})
    assert [path.stat().st_mode & 0o777 for path in (cache.path.parent, cache.path)] == [0o700, 0o600]
    cache.path.chmod(0o644)
    assert cache.get([b"text"]) == {b"text": b"vectors"} and cache.path.stat().st_mode & 0o777 == 0o600


def _double(number):
    return 2 * number


def test_a_kernel_runs_though_the_disk_has_no_room_for_it_and_is_cached_when_it_has(tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_open_for_write", fill_the_disk)
        assert kernel(_double)(2) == 4
    first, second = kernel(_double), kernel(_double)
    assert (first(2), second(2)) == (4, 4)
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)
