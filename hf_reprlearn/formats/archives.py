"""Zip files, such as doccano's exports and Excel's workbooks: their limits, and which of their files is meant.

A part of one is named as if it were in a folder: "export.zip/anna.jsonl", or for a sheet "book.xlsx/Train".
"""

import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.kinds import START_BYTES, refuse_other_kinds

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_RATIO = 200
"""How many times its packed size a file may have. Text has about 4, and a sheet about 10."""

_BYTES_AT_ANY_RATIO = 20_000_000
_NOT_FROM_A_ZIP = (".ann", "seq.in", "seq.out", ".gz", ".zip", *WORKBOOK_SUFFIXES)  # paired, or packed again
_NAMES_SHOWN = 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


def split_container(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Return the file on the disk, and the name of the part of it that a path goes on to, if any."""
    whole = Path(path).expanduser()
    for parent in whole.parents:
        if parent.suffix.lower() in (".zip", *WORKBOOK_SUFFIXES) and parent.is_file():
            return parent, whole.relative_to(parent).as_posix()
    return whole, None


def choose_part(file: Path, wanted: str | None, names: Sequence[str], filled: Sequence[str], what: str) -> str:
    """Return the part that is `wanted`, or else the only one that is `filled`. `what` is "file" or "sheet"."""
    if wanted is None and len(filled) == 1:
        return filled[0]
    if wanted in names:
        return str(wanted)
    if not filled:
        raise UserError(f"{file} is empty: none of its {what}s holds data. Check that it is the data you meant.")
    shown = ", ".join(map(repr, filled[:_NAMES_SHOWN])) + ", ..." * (len(filled) > _NAMES_SHOWN)
    found = f"has {len(filled)} {what}s with data:" if wanted is None else f"has no {what} {wanted!r}, only"
    example = f"{file}/{filled[0]}"
    unpack = " If they belong together, unpack it." * (what == "file" and wanted is None)
    raise UserError(f"{file} {found} {shown}. Name one as in {example!r}.{unpack}{suggestion(wanted or '', names)}")


@contextmanager
def open_archive(file: Path, what: str = "zip file") -> Iterator[zipfile.ZipFile]:
    """Open a zip file, and explain damage that is found then or later."""
    with file.open("rb") as stream:
        if not (start := stream.read(START_BYTES)).startswith(b"PK"):
            refuse_other_kinds(str(file), "", start)
            raise UserError(f"{file} is named like a {what}, but is none. If it is text, name it *.csv or *.txt.")
        try:
            archive = zipfile.ZipFile(stream)
        except (*_DAMAGE, UnicodeError, OSError) as error:
            raise _damaged(file, what, error) from error
        try:
            yield archive
        except _DAMAGE as error:
            raise _damaged(file, what, error) from error


def _damaged(file: Path, what: str, error: Exception) -> UserError:
    return UserError(f"{file} is not a complete {what} ({error}). Save or fetch it again.")


def check_members(file: Path, members: Sequence[zipfile.ZipInfo], limit: int, advice: str) -> None:
    """Refuse files that would unpack to too much. `zipfile` never gives more bytes than a deflated file declares."""
    size, packed = sum(each.file_size for each in members), file.stat().st_size
    if any(each.header_offset < 0 for each in members):
        raise zipfile.BadZipFile("bytes are missing")
    if size > limit:
        raise UserError(f"{file} unpacks to {size:,} bytes, and the limit is {limit:,}. {advice}")
    if size > max(_BYTES_AT_ANY_RATIO, MAX_RATIO * packed):
        raise UserError(f"{file} unpacks to {size // packed:,} times its size, and the limit is {MAX_RATIO}. {advice}")
    if any(each.flag_bits & 1 for each in members):
        raise UserError(f"{file} has a password. {advice}")
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
        raise UserError(f"{file} is packed by another method than the usual deflate. {advice}")


def find_member(archive: zipfile.ZipFile, file: Path, wanted: str | None) -> str:
    """Return the name of the file to read.

    macOS adds hidden files to an archive. doccano writes a file for each member of a project, which is a line break or
    "[]" if they have confirmed nothing.
    """
    filled = [
        each.filename
        for each in archive.infolist()
        if each.file_size > len("[]\n") and "__MACOSX/" not in each.filename
        if not Path(each.filename).name.startswith(".")
    ]
    name = choose_part(file, wanted, archive.namelist(), filled, "file")
    is_brats = name.endswith(".txt") and f"{name.removesuffix('.txt')}.ann" in archive.namelist()
    if is_brats or name.lower().endswith(_NOT_FROM_A_ZIP):
        raise UserError(f"{file} holds {name}, which cannot be read from inside it. Unpack it.")
    check_members(file, [archive.getinfo(name)], MAX_UNPACKED_BYTES, "Unpack it, and name the file that it holds.")
    return name
