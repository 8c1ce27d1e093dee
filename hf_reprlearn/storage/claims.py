"""The files that a command is going to write, so that it replaces none by accident and none that it reads."""

import errno
import os
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from hf_reprlearn.errors import UserError

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Claim(NamedTuple):
    """An output file. `label` is how messages name it, and `target` is its path with all links followed."""

    label: str
    target: Path
    overwrite: bool


CLAIMS: ContextVar[tuple[Claim, ...]] = ContextVar("claims", default=())
"""The output files of the running command. `storage.files.output_files` sets them."""


def real_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def check_replaceable(claim: Claim) -> None:
    with suppress(OSError):  # a place that cannot be looked at cannot be written either, and the writer explains that
        if claim.target.exists() and not claim.target.is_file():
            raise UserError(f"{claim.label} is a folder or a device. Name a file to write.")
        if claim.target.exists() and not claim.overwrite:
            raise UserError(f"{claim.label} exists. Choose another name, or pass --overwrite to replace it.")


def check_not_output(source: str | os.PathLike[str] | int) -> None:
    """Refuse to read a file, given by path or descriptor, that the running command would replace under any name."""
    for claim in CLAIMS.get():
        with suppress(OSError):  # one of the two does not exist
            if os.path.samestat(os.stat(source), claim.target.stat()):  # noqa: PTH116 - `Path` takes no descriptor
                raise UserError(f"{claim.label} is also the input, so it is never replaced. Name another file.")
