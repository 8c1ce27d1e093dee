"""Output files. Each appears whole or not at all, and replaces another only if the user said so."""

import gzip
import io
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.claims import CLAIMS, Claim, check_not_output, check_replaceable, real_path
from hf_reprlearn.storage.contents import source_files
from hf_reprlearn.storage.scratch import scratch_in


@contextmanager
def output_files(
    outputs: Mapping[str, str | os.PathLike[str] | None], overwrite: bool, sources: Iterable[object] = ()
) -> Iterator[None]:
    """Check the output files of a command or a function before it starts, and refuse to read them while it runs.

    Args:
        outputs: Each file by the flag that names it, without the dashes. Flags that were not given are None.
        overwrite: Whether files that exist may be replaced. One that is read never is.
        sources: The models and tokenizers that are read, by name or loaded, and any input files that are known.
    """
    claims = [
        Claim(f"--{flag} {path}", real_path(path), overwrite) for flag, path in outputs.items() if path is not None
    ]
    for first, second in combinations(claims, 2):
        if first.target == second.target:
            raise UserError(f"{first.label} and {second.label} are the same file. Name two.")
    token = CLAIMS.set((*CLAIMS.get(), *claims))
    try:
        for path in (file for source in sources for file in _files_of(source)) if claims else ():
            check_not_output(path)
        for claim in claims:
            check_replaceable(claim)
        yield
    finally:
        CLAIMS.reset(token)


@contextmanager
def write_atomically(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[BinaryIO]:
    """Write a file, gzipped if it is named *.gz.

    An existing file is refused, unless `overwrite` or the `output_files` around this call allow it. The new file then
    takes its mode and owner. If `path` is a symbolic link, the file that it points to is written.
    """
    target = real_path(path)
    claim = next((each for each in CLAIMS.get() if each.target == target), Claim(str(path), target, overwrite))
    check_replaceable(claim)
    try:
        claim.target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(claim.target.parent) as scratch:
            with (draft := scratch / "draft").open("wb") as stream:
                if Path(path).suffix.lower() == ".gz":
                    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0) as gzipped:
                        yield cast(BinaryIO, gzipped)
                else:
                    yield stream
                stream.flush()
                os.fsync(stream.fileno())  # some file systems report a full disk only now
            check_replaceable(claim)  # another program may have made the file meanwhile
            replace_file(draft, claim.target)
    except OSError as error:
        raise UserError(
            f"{path} cannot be written ({error.strerror}). Choose a folder that has room and that you may write to."
        ) from error


@contextmanager
def write_text_atomically(
    path: str | os.PathLike[str], encoding: str = "utf-8", overwrite: bool = False
) -> Iterator[TextIO]:
    with write_atomically(path, overwrite) as binary:
        stream = io.TextIOWrapper(binary, encoding, newline="")
        try:
            yield stream
        finally:
            stream.detach()  # which flushes, and leaves the file open


def replace_text(path: Path, text: str) -> None:
    """Write a record of the library's own, in place of any earlier version."""
    with write_atomically(path, overwrite=True) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def replace_file(draft: Path, target: Path) -> None:
    """Rename a finished file, giving it the mode, owner and group of any file that it replaces."""
    if target.exists():
        earlier = target.stat()
        for owner in (earlier.st_uid, -1) if hasattr(os, "chown") else ():
            with suppress(OSError):  # only root may give a file away, but a member may give it to a group
                os.chown(draft, owner, earlier.st_gid)
        shutil.copymode(target, draft)
    draft.replace(target)


def _files_of(source: object) -> list[Path]:
    if not isinstance(name := getattr(source, "name_or_path", source), str | os.PathLike) or not name:
        return []
    path = Path(name).expanduser()
    return [path / file for file in source_files(path)] if path.is_dir() else [path]
