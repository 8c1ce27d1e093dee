"""The one exception for a user's mistakes, and the advice that its messages share."""

import difflib
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

INSTALL = "run `pip install .` in a clone of its repository"
"""How to get this package. The project does not hold its name on PyPI, so no message may send people there."""

UPGRADE = f"Upgrade hf_reprlearn: {INSTALL}, at a later release"

EXTRAS = {
    "ctranslate2": ["ctranslate2>=4.9.1"],
    "elmo": ["h5py>=3.11"],
    "images": ["pillow>=10"],
    "onnx": ["onnx>=1.18", "onnxruntime>=1.24.1", "onnxscript>=0.7", "torch>=2.9.1"],
    "plots": ["matplotlib>=3.10"],
    "spacy": ["spacy>=3.8.21"],
}
"""The packages of each extra, as in pyproject.toml."""

# How transformers and datasets name a package that they lack.
_WANTED = re.compile(r"pip install (?:-U |--upgrade )?['\"]?(\w[^\s`'\"]*)|install '([\w-]+)'|install (\w+) to use")


class UserError(ValueError):
    """A mistake in a file, a recipe or an argument. The message says where it is, and how to correct it."""


class MissingPackageError(UserError):
    """An optional package is not installed. That is no fault of the row that was being read."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name nearest to `name`, or "" when none is near."""
    nearest = difflib.get_close_matches(str(name).lower(), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


@contextmanager
def needing_extra(extra: str, job: str, only: str = "") -> Iterator[None]:
    """Explain an import that only one of the package's extras provides, by naming the packages to install.

    Args:
        extra: A key of `EXTRAS`.
        job: What needs it, as the subject of a sentence.
        only: The one package of the extra that the job needs, if it does not need all.
    """
    try:
        yield
    except ImportError as error:
        packages = [package for package in EXTRAS[extra] if only in ("", package.partition(">")[0])]
        raise MissingPackageError(f"{job} needs {error.name}: pip install {shlex.join(packages)}") from error


@contextmanager
def explaining_missing_package(job: str) -> Iterator[None]:
    """Put into one line another library's complaint that it lacks an optional package, with the command to get it.

    Args:
        job: What needs the package, as the subject of a sentence.
    """
    try:
        yield
    except ImportError as error:
        reason = " ".join(str(error).split())
        if wanted := _WANTED.search(reason):
            package = next(filter(None, wanted.groups())).rstrip(".,")
            raise UserError(f"{job} needs a package that is missing: pip install {shlex.quote(package)}") from error
        if isinstance(error, ModuleNotFoundError) or "install" in reason:  # any other is a fault in the code
            raise UserError(f"{job} needs a package that is missing: {reason[:400]}") from error
        raise
