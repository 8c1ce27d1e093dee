"""Output files. Each appears whole or not at all, and replaces another only if the user said so."""

import gzip
import io
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.claims import check_replaceable, claim_on, claiming
from hf_reprlearn.storage.contents import source_files
from hf_reprlearn.storage.scratch import scratch_in


def output_files(
    outputs: Mapping[str, str | os.PathLike[str] | None], overwrite: bool, sources: Iterable[object] = ()
) -> AbstractContextManager[None]:
    """Guard the files that a command or a function writes, for as long as it runs.

    Args:
        outputs: Each file by the flag that names it, without the dashes. Flags that were not given are None.
        overwrite: Whether files that exist may be replaced. One that is read never is.
        sources: The models and tokenizers that are read, by name or loaded, and any input files that are known.
    """
    return claiming(outputs, overwrite, (file for source in sources for file in _files_of(source)))


@contextmanager
def write_atomically(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[BinaryIO]:
    """Write a file, gzipped if it is named *.gz.

    An existing file is refused, unless `overwrite` or the `output_files` around this call allow it. The new file then
    takes its mode and owner. If `path` is a symbolic link, the file that it points to is written.
    """
    claim = claim_on(path, overwrite)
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


def replace_file(draft: Path, target: Path) -> None:
    """Rename a finished file. It can be read by whoever could read the one that it replaces, and by nobody else."""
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
