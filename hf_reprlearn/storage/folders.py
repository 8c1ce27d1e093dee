"""Output folders. One run at a time writes to one, and it replaces only files that this library wrote.

New files are written into the hidden folder `.unfinished`, which may be thrown away at any time. Once they are all on
the disk, that folder is renamed to `_reprlearn/ready`, and they are moved into place. If the process is killed during
the move, the next one to lock the folder completes it. So the earlier model or its successor is always whole.
"""

import json
import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.claims import real_path
from hf_reprlearn.storage.contents import (
    BOOKKEEPING,
    CARD,
    MANIFEST,
    RECIPE,
    WEIGHTS,
    checksum_of,
    is_inside,
    json_object,
    own_files,
    weights_checksum,
)
from hf_reprlearn.storage.files import replace_file

logger = logging.getLogger(__name__)

DRAFT = ".unfinished"
READY = f"{BOOKKEEPING}/ready"

_LOCK = f"{BOOKKEEPING}/lock"
_held: ContextVar[frozenset[tuple[int, Path]]] = ContextVar("held", default=frozenset())


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UserError(f"--output_dir {folder} cannot be written: {existing} is a file or is read-only.")


def entries(folder: Path) -> set[str]:
    """Name what a folder holds, apart from our bookkeeping and hidden files such as .gitkeep."""
    return {path.name for path in folder.glob("[!.]*")} - {BOOKKEEPING}


def check_not_in_the_way(folder: Path, names: Iterable[str]) -> None:
    """Refuse to go on if any of these files exists and is not one that this library wrote."""
    if theirs := sorted(name for name in set(names) - own_files(folder) if os.path.lexists(folder / name)):
        who = "you or another program wrote" + (" or edited" if {CARD, RECIPE}.intersection(theirs) else "")
        raise UserError(
            f"--output_dir {folder} holds {', '.join(theirs)}, which {who}. Such files are never replaced. Move them "
            "away, or name another folder."
        )


def check_not_source(folder: Path, label: str, source: str | os.PathLike[str], replaced: Iterable[Path] = ()) -> None:
    """Refuse to write to the folder of a model that is being read, or to replace a file or folder that holds one."""
    path = real_path(source)
    if not os.path.lexists(path):
        return
    if path == real_path(folder) or any(path.is_relative_to(real_path(each)) for each in replaced):
        raise UserError(f"Writing to --output_dir {folder} would replace {label} {source}. Name another folder.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. It is made if need be, and removed again if nothing is written to it.

    The operating system releases the lock when its process ends, however that happens. Calls may be nested.
    """
    if (key := (os.getpid(), real_path(folder))) in _held.get():
        yield
        return
    check_writable(folder)
    root = key[1]
    made = list(takewhile(lambda path: not path.exists(), (root, *root.parents)))
    lock = FileLock(root / _LOCK, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"--output_dir {folder} is in use by another run. Wait for that to end, or name another folder."
        ) from None
    except OSError as error:
        raise UserError(f"--output_dir {folder} cannot be written ({error.strerror}).") from error
    token = _held.set(_held.get() | {key})
    try:
        with _explained(folder):
            _complete_move(root)
        yield
    finally:
        _held.reset(token)
        if os.getpid() == key[0]:  # and not a forked child on its way out
            with suppress(OSError):
                (root / _LOCK).unlink()  # before the release: filelock does not count a lock on a deleted file
            lock.release()
            _remove_if_empty([root / BOOKKEEPING, *made])


@contextmanager
def drafting(folder: Path, advice: str = "") -> Iterator[Path]:
    """Yield an empty draft folder inside `folder`, and remove what is left in it. A failed write is explained."""
    with locked(folder):
        shutil.rmtree(draft := folder / DRAFT, ignore_errors=True)
        try:
            with _explained(folder, advice):
                draft.mkdir()
                yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def writing(folder: Path, last: str, keep: Collection[str] = (), advice: str = "") -> Iterator[Path]:
    """Yield a draft folder. Its files then take the place of all that this library wrote into `folder` before.

    Args:
        folder: The output folder.
        last: The file by which readers know that the folder is whole. It is missing while the others are moved.
        keep: Earlier files that are to stay.
        advice: What the user can do if writing fails.
    """
    with drafting(folder, advice) as draft:
        yield draft
        new, earlier = _files_in(draft), own_files(folder)
        check_not_in_the_way(folder, (name for name in new if not name.startswith(BOOKKEEPING)))
        files = {name: checksum_of(folder / name) for name in earlier.intersection(keep)}
        files |= {name: checksum_of(draft / name) for name in new}
        manifest: dict[str, Any] = {
            "files": dict(sorted(files.items())),
            "last": last,
            "outdated": sorted(earlier - files.keys()),
        }
        before = json_object(folder / MANIFEST)
        manifest["weights"] = before.get("weights") if WEIGHTS in keep else weights_checksum(draft)
        (draft / BOOKKEEPING).mkdir(exist_ok=True)
        if not before:
            _keep_copies(folder, draft, earlier.intersection((CARD, RECIPE)).difference(keep))
        (draft / MANIFEST).write_text(f"{json.dumps(manifest, indent=2)}\n", encoding="utf-8")
        flush_to_disk(draft)
        draft.rename(folder / READY)
        _complete_move(folder)


def remove_own_files(folder: Path) -> None:
    """Delete what this library wrote into a folder, and nothing else."""
    _remove(folder, [*own_files(folder), MANIFEST])


def flush_to_disk(draft: Path) -> None:
    """Make sure that a draft survives a power cut. Some file systems report a full disk only now."""
    files = [draft / name for name in _files_in(draft)]
    for path in files:
        if path.suffix == ".safetensors":  # which are written so that only their owner can read them
            path.chmod(draft.stat().st_mode & 0o666)
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _keep_copies(folder: Path, draft: Path, names: Iterable[str]) -> None:
    """Back up files that are about to be replaced. Without a manifest, nothing shows whether the user edited them."""
    for name in sorted(names):
        shutil.copy(folder / name, draft / (copy := f"{BOOKKEEPING}/earlier-{name}"))
        logger.warning("The earlier %s is kept as %s, in case you had edited it.", name, folder / copy)


def _complete_move(folder: Path) -> None:
    """Put the files that are ready in place. Each step can be repeated, and the manifest is moved last."""
    ready = folder / READY
    if manifest := json_object(ready / MANIFEST):
        last = manifest["last"]
        if is_inside(folder, last) and (ready / last).exists() and (folder / last).exists():
            shutil.copymode(folder / last, ready / last)
            (folder / last).unlink()
        _remove(folder, (name for name in manifest["outdated"] if is_inside(folder, name)))
        for name in sorted(_files_in(ready), key=lambda name: (name == MANIFEST, name == last)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(ready / name, folder / name)
    shutil.rmtree(ready, ignore_errors=True)


def _files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _remove(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
        _remove_if_empty(folder / parent for parent in Path(name).parents[:-1])


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _explained(folder: Path, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, SafetensorError) as error:  # torch.save reports a full disk as a RuntimeError
        reason = " ".join(str(error).split())[:200]
        message = f"Saving to {folder} failed ({reason}). If the disk is full, make room. {advice}"
        raise UserError(message.strip()) from error
