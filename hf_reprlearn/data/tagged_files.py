"""A split of tagged text that is many files: a folder, or a list of their names such as LitBank's train.ids."""

import logging
import os
import re
from pathlib import Path

from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.locations import SPLIT_NAMES
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import read_lines, suffix_of

logger = logging.getLogger(__name__)

_TAGGED = re.compile(
    r"(?!readme|licen[cs]e).*(conllu?|seq\.in|\.(tsv|csv|txt|iob[12]?|bio|bioes|bmes|jsonl?|parquet))(\.gz)?",
    re.IGNORECASE,
)
_SPLIT = re.compile(r"(?<![a-z])(train|dev|valid|validation|test)(?![a-z])")


def split_folder(folder: str, split: str) -> Origin | None:
    """Find the sub-folder that has a split's name, as brat's collections do."""
    folders = (Path(folder, name).expanduser() for name in SPLIT_NAMES[split])
    return next((Origin.of_file(split, path) for path in folders if path.is_dir()), None)


def is_file_list(path: str | os.PathLike[str] | None) -> bool:
    """Say whether a file holds the names of a split's files."""
    return path is not None and suffix_of(path) == ".ids"


def tagged_files(path: str | os.PathLike[str] | None) -> list[Path]:
    """List the files of a split that has several, and else none. A folder of brat's is a format of its own."""
    if path is None:
        return []
    if is_file_list(path := Path(path).expanduser()):
        return _listed_files(path)
    return _files_in(path) if path.is_dir() and not any(path.rglob("*.ann")) else []


def _listed_files(names: Path) -> list[Path]:
    files = []
    for number, name in ((number, line.strip()) for number, line in read_lines(names) if line.strip()):
        paths = (names.parent / folder / f"{name}{end}" for folder in ("", "tsv") for end in ("", ".gz"))
        if not (found := next(filter(os.path.isfile, paths), None)):
            raise UserError(f"{names}, line {number} names {name!r:.100}, which is missing. Put it in the same folder.")
        files.append(found)
    if not files:
        raise UserError(f"{names} is empty. Write the name of one of the split's files on each line.")
    return files


def _files_in(folder: Path) -> list[Path]:
    if pair := [path for path in (folder / "seq.in", folder / "seq.in.gz") if path.is_file()]:
        return pair[:1]
    names = {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
    names = {name for name in names if not any(part.startswith(".") for part in name.parts)}
    names -= {name.with_name(f"{name.name}.gz") for name in names}
    tagged = sorted(name for name in names if _TAGGED.fullmatch(name.name))
    if not tagged:
        raise UserError(f"{folder} has no file of tagged text, such as *.conll, *.tsv, *.jsonl or seq.in. Name a file.")
    if others := sorted(names.difference(tagged)):
        logger.warning("%s: left out %d files not named like tagged text, such as %s.", folder, len(others), others[0])
    splits = {split for name in tagged for split in _SPLIT.findall(str(name).lower())}
    if "train" in splits and len(splits) > 1:
        logger.warning("%s holds several splits, which are read as one. To keep them apart, name each file.", folder)
    return [folder / name for name in tagged]
