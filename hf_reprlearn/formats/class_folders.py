"""A folder for each class with a file for each text, as IMDB's reviews and 20 Newsgroups are published."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import (
    MAX_EXAMPLE_CHARACTERS,
    explaining_read_errors,
    is_table_name,
    read_lines,
    too_long,
)
from hf_reprlearn.formats.table import Row, Table

logger = logging.getLogger(__name__)

_OF_THE_SYSTEM = (
    *("__MACOSX", "Thumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information", "lost+found"),
    *("@eaDir", "#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot"),  # Synology's and QNAP's
)
_ADVICE = "A folder of labelled texts holds a folder for each class, with one text in each file."


@dataclass(frozen=True, kw_only=True)
class FileTable(Table):
    """A table whose rows are files, and are named by their paths in messages."""

    files: Sequence[Path]

    def place(self, number: int) -> str:
        return str(self.files[number])


def entries(folder: Path) -> list[Path]:
    """List a folder in order, without what is hidden or left there by an operating system or a NAS."""
    with explaining_read_errors(folder):
        return sorted(path for path in folder.iterdir() if path.name[0] != "." and path.name not in _OF_THE_SYSTEM)


def subfolders(folder: Path) -> list[Path]:
    return list(filter(Path.is_dir, entries(folder)))


def holds_classes(folder: Path) -> bool:
    """Say whether a folder has several sub-folders, and nothing but texts in them."""
    classes = subfolders(folder)
    return len(classes) > 1 and all(_is_text(path) for each in classes for path in entries(each))


def _is_text(path: Path) -> bool:
    return path.is_file() and not is_table_name(path)


def open_class_folders(folder: Path, encoding: str | None) -> Table:
    """Read every file of every sub-folder. Files beside those, such as a README, are no examples."""
    classes = subfolders(folder)
    if [path.name for path in classes] == ["neg", "pos", "unsup"]:
        logger.info("%s holds IMDB's reviews without a label, and is left out.", classes.pop())
    files = [path for each in classes for path in entries(each)]
    if not files:
        raise UserError(f"{folder} is a folder without classes. Name a file in it. {_ADVICE}")
    if other := next((path for path in files if not _is_text(path)), None):
        raise UserError(f"{other} is not the file of one text. {_ADVICE}")

    def read(_: list[str]) -> Iterator[Row]:
        for number, path in enumerate(files):
            with one_row:
                yield Row(number, {"text": _text(path, encoding), "label": path.parent.name})

    return FileTable(
        source=str(folder), columns=["text", "label"], read=read, unit="file", format="folders", files=files
    )


def _text(path: Path, encoding: str | None) -> str:
    lines, size = [], -1
    for _, line in read_lines(path, encoding):
        lines.append(line)
        if (size := size + len(line) + 1) > MAX_EXAMPLE_CHARACTERS:
            raise too_long(str(path))
    return "\n".join(lines)
