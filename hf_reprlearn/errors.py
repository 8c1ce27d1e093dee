"""The one exception for a user's mistakes."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """A mistake in a file, a recipe or an argument. The message names the place and the way out."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name nearest to `name`, or "" when none is near."""
    nearest = difflib.get_close_matches(str(name).lower(), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


@contextmanager
def needing_extra(extra: str, job: str) -> Iterator[None]:
    """Explain an import that only one of the package's extras provides."""
    try:
        yield
    except ImportError as error:
        raise UserError(f"{job} needs {error.name}: pip install 'hf_reprlearn[{extra}]'.") from error
