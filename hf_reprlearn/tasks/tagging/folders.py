"""A folder of tagged files as one corpus, in which each file starts a document."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.sentences import Sentence

logger = logging.getLogger(__name__)

_TAGGED = re.compile(
    r"(?!readme|licen[cs]e).*(conllu?|seq\.in|\.(tsv|csv|txt|iob[12]?|bio|bioes|bmes|jsonl?|parquet))(\.gz)?",
    re.IGNORECASE,
)
_SPLIT = re.compile(r"(?<![a-z])(train|dev|valid|validation|test)(?![a-z])")


def is_tagged_folder(path: str | os.PathLike[str] | None) -> bool:
    """Say whether a path is a folder whose files are read one by one. One of brat's is a format of its own."""
    return path is not None and (folder := Path(path).expanduser()).is_dir() and not any(folder.rglob("*.ann"))


def read_folder(path: str | os.PathLike[str], read: Callable[[Path], Iterator[Sentence]]) -> Iterator[Sentence]:
    """Stream the sentences of the tagged files under a folder, in the order of their paths. `read` reads one file."""
    for file in _tagged_files(Path(path).expanduser()):
        for sentence in read(file):
            marker = sentence.document if isinstance(sentence.document, int | str) else None
            sentence.document, sentence.source = (file, marker), str(file)
            yield sentence


def _tagged_files(folder: Path) -> list[Path]:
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
