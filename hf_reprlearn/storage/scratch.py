"""Scratch folders, which only their owner can read and which do not outlive their process.

A process cannot clean up after `kill -9`, and signal handlers belong to the user's program. So a small watcher process
waits for the end of a pipe from this one, and then deletes the folders. If the watcher dies too, as in a power cut,
a folder's lock is free, and the next scratch folder that is made beside it removes it.
"""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

PREFIX = ".reprlearn-scratch-"

_LOCK, _LOCKED = "lock", "locked"  # the second file appears once the first is held
_WATCHER = """
import json, shutil, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
for line in sys.stdin.readlines():
    shutil.rmtree(json.loads(line), ignore_errors=True)
"""


def scratch_folder() -> Path:
    """Return this process's folder in TMPDIR, which lasts until the process ends."""
    return _folder_of_process(os.getpid())


@contextmanager
def scratch_in(parent: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, and remove it afterwards."""
    _remove_abandoned(Path(parent))
    folder, owner = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)).absolute(), os.getpid()
    try:
        with suppress(OSError):  # without a watcher, the lock still marks an abandoned folder
            print(json.dumps(str(folder)), file=_watcher(owner).stdin, flush=True)
        with FileLock(folder / _LOCK, thread_local=False):
            (folder / _LOCKED).touch()
            yield folder
    finally:
        if os.getpid() == owner:  # and not a forked child, which inherits its parent's clean-up
            shutil.rmtree(folder, ignore_errors=True)


def remove_own_file(path: Path, owner: int) -> None:
    """Delete a scratch file, unless this is a forked child of the process `owner`, which may still need it."""
    if os.getpid() == owner:
        path.unlink(missing_ok=True)


@cache
def _folder_of_process(pid: int) -> Path:
    folder = (stack := ExitStack()).enter_context(scratch_in(tempfile.gettempdir()))
    atexit.register(stack.close)
    return folder


@cache
def _watcher(pid: int) -> subprocess.Popen[str]:
    """Start the watcher in a session of its own, where Ctrl-C and a closed terminal do not reach it."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHER],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):  # it is another user's, or in use: filelock's `Timeout` is an `OSError` too
            if (folder / _LOCKED).exists():
                with FileLock(folder / _LOCK, blocking=False):
                    pass
                shutil.rmtree(folder)
