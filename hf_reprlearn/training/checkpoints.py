"""Checkpoint folders. Files are written in a hidden draft folder, and get their real names only once they are whole."""

import json
import logging
import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)

DRAFT = ".unfinished"
STATE = "trainer_state.json"
RESUME_ADVICE = "run the same command with --resume_from_checkpoint true"

_CHECKPOINT = re.compile(r"checkpoint-\d+")


def checkpoints(folder: Path) -> list[Path]:
    """List a run's checkpoint folders, earliest first."""
    found = [path for path in folder.glob("checkpoint-*") if _CHECKPOINT.fullmatch(path.name) and path.is_dir()]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def is_whole(checkpoint: Path) -> bool:
    """Whether training can go on from here. Ours always can, but a copy may have been cut short."""
    weights, random_states = list(checkpoint.glob("*.safetensors")), list(checkpoint.glob("rng_state*.pth"))
    try:
        json.loads((checkpoint / STATE).read_bytes())
        for path in weights:
            safe_open(path, "pt")
    except (OSError, ValueError, SafetensorError):
        return False
    archives = [checkpoint / "optimizer.pt", checkpoint / "scheduler.pt", *random_states]
    return bool(weights and random_states) and all(map(zipfile.is_zipfile, archives))


def last_whole(folder: Path) -> Path | None:
    for checkpoint in reversed(checkpoints(folder)):
        if is_whole(checkpoint):
            return checkpoint
        logger.warning("%s is incomplete, so it is passed over.", checkpoint)
    return None


@contextmanager
def drafting(folder: Path, resumable: bool = True) -> Iterator[Path]:
    """Yield an empty draft folder inside `folder`, and remove what is left in it. A failed write is explained."""
    draft = folder / DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
        yield draft
    except (OSError, RuntimeError, SafetensorError) as error:  # torch.save reports a full disk as a RuntimeError
        reason = " ".join(str(error).split())[:200]
        way_on = f" Earlier checkpoints are whole: {RESUME_ADVICE}." if resumable else ""
        raise UserError(f"Saving to {folder} failed ({reason}). If the disk is full, make room.{way_on}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def move_into_place(source: Path, target: Path, last: str) -> None:
    """Make a drafted folder's files those of `target`: at once if that is new, else one by one, ending with `last`."""
    files = sorted((path for path in source.rglob("*") if path.is_file()), key=lambda path: path == source / last)
    for path in files:
        if path.suffix == ".safetensors":  # which are written so that only their owner can read them
            shutil.copymode(source / last, path)
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    if not target.exists():
        source.rename(target)
        return
    for path in files:
        (target / path.relative_to(source)).parent.mkdir(exist_ok=True)
        path.replace(target / path.relative_to(source))


def remove_checkpoints(folder: Path, keep: int = 0, needed: Collection[Path] = ()) -> None:
    """Remove the earliest checkpoints until `keep` are left, but none that is `needed`."""
    found = checkpoints(folder)
    # The latest goes first, so that whatever a kill leaves still has its best predecessor beside it.
    for checkpoint in reversed([path for path in found if path not in needed][: max(len(found) - keep, 0)]):
        with drafting(folder) as draft:
            checkpoint.rename(draft / checkpoint.name)
