"""The files that a command is going to write, so that it replaces none by accident and none that it reads."""

import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from hf_reprlearn.errors import UserError

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Claim(NamedTuple):
    """An output file. `label` is how messages name it, and `target` is its path with all links followed."""

    label: str
    target: Path
    overwrite: bool


_claims: ContextVar[tuple[Claim, ...]] = ContextVar("claims", default=())


@contextmanager
def claiming(
    outputs: Mapping[str, str | os.PathLike[str] | None], overwrite: bool, reads: Iterable[Path] = ()
) -> Iterator[None]:
    """Check a command's output files before it starts, and refuse to read any of them while it runs.

    Args:
        outputs: Each file by the flag that names it, without the dashes. Flags that were not given are None.
        overwrite: Whether files that exist may be replaced.
        reads: Input files that are opened by other code than `data.files`, which calls `check_not_output` itself.
    """
    claims = [
        Claim(f"--{flag} {path}", real_path(path), overwrite) for flag, path in outputs.items() if path is not None
    ]
    for first, second in combinations(claims, 2):
        if first.target == second.target:
            raise UserError(f"{first.label} and {second.label} are the same file. Name two.")
    token = _claims.set((*_claims.get(), *claims))
    try:
        for path in reads if claims else ():
            check_not_output(path)
        for claim in claims:
            check_replaceable(claim)
        yield
    finally:
        _claims.reset(token)


def real_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def claim_on(path: str | os.PathLike[str], overwrite: bool) -> Claim:
    """Return the running command's claim on a file, or else a new one."""
    target = real_path(path)
    return next((claim for claim in _claims.get() if claim.target == target), Claim(str(path), target, overwrite))


def check_replaceable(claim: Claim) -> None:
    with suppress(OSError):  # a place that cannot be looked at cannot be written either, and the writer explains that
        if claim.target.exists() and not claim.target.is_file():
            raise UserError(f"{claim.label} is a folder or a device. Name a file to write.")
        if claim.target.exists() and not claim.overwrite:
            raise UserError(f"{claim.label} exists. Choose another name, or pass --overwrite to replace it.")


def check_not_output(source: str | os.PathLike[str] | int) -> None:
    """Refuse to read a file, given by path or descriptor, that the running command would replace under any name."""
    for claim in _claims.get():
        with suppress(OSError):  # one of the two does not exist
            if os.path.samestat(os.stat(source), claim.target.stat()):  # noqa: PTH116 - `Path` takes no descriptor
                raise UserError(f"{claim.label} is also the input, so it is never replaced. Name another file.")
