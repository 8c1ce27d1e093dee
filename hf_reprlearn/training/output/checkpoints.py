"""Checkpoint folders. Files are written in a hidden draft folder, and get their real names only once they are whole."""

import json
import logging
import re
import zipfile
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path

from safetensors import SafetensorError, safe_open

from hf_reprlearn.storage.folders import drafting, flush_to_disk

logger = logging.getLogger(__name__)

STATE, RUN_RECORD = "trainer_state.json", "run.json"
RESUME_ADVICE = "run the same command with --resume_from_checkpoint true"
AFTER_FAILED_SAVE = f"Earlier checkpoints are whole: {RESUME_ADVICE}."

_SET_ASIDE = "checkpoint-earlier-"
_CHECKPOINT = re.compile(r"checkpoint-\d+")


def checkpoints(folder: Path) -> list[Path]:
    """List a run's checkpoint folders, earliest first."""
    found = [path for path in folder.glob("checkpoint-*") if _CHECKPOINT.fullmatch(path.name) and path.is_dir()]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def is_whole(checkpoint: Path) -> bool:
    """Return whether a checkpoint has all that a resume needs. Ours are saved whole, but a copy may be truncated."""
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


def is_ours(checkpoint: Path) -> bool:
    """Whether a recipe saved this checkpoint. Those of the stock `Trainer` can be resumed, but are never removed."""
    return (checkpoint / RUN_RECORD).is_file()


def move_into_place(draft: Path, target: Path) -> None:
    """Rename a draft to its final name. If that checkpoint exists, its files are replaced one by one."""
    flush_to_disk(draft)
    if not target.exists():
        draft.rename(target)
        return
    for path in sorted((path for path in draft.rglob("*") if path.is_file()), key=lambda path: path.name == STATE):
        (moved := target / path.relative_to(draft)).parent.mkdir(exist_ok=True)
        path.replace(moved)


def remove_checkpoints(folder: Path, keep: int = 0, needed: Collection[Path] = ()) -> None:
    """Remove our earliest checkpoints until `keep` are left, but none that is `needed`."""
    found = list(filter(is_ours, checkpoints(folder)))
    # The latest goes first, so that whatever a kill leaves still has its best predecessor beside it.
    _remove(folder, reversed([path for path in found if path not in needed][: max(len(found) - keep, 0)]))


def set_aside(folder: Path, earlier: Sequence[Path]) -> None:
    """Move an overwritten run's checkpoints into a subfolder, until `remove_set_aside` deletes them."""
    if not earlier:
        return
    aside = next(path for number in count(1) if not (path := folder / f"{_SET_ASIDE}{number}").exists())
    aside.mkdir()
    for checkpoint in earlier:
        checkpoint.rename(aside / checkpoint.name)
    logger.info("The earlier run's checkpoints are in %s until the new model is saved.", aside)


def set_aside_folders(folder: Path) -> list[Path]:
    return [path for path in folder.glob(f"{_SET_ASIDE}*") if all(map(is_ours, path.glob("*"))) and path.is_dir()]


def remove_set_aside(folder: Path) -> None:
    _remove(folder, set_aside_folders(folder))


def _remove(folder: Path, doomed: Iterable[Path]) -> None:
    """Delete folders. Each is renamed first, so that an interruption leaves no partial checkpoint."""
    for path in doomed:
        with drafting(folder, AFTER_FAILED_SAVE) as draft:
            path.rename(draft / path.name)
