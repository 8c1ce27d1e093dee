"""The one exception for a user's mistakes."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in a file, a recipe or an argument. The message names the place and the way out."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name nearest to `name`, or "" when none is near."""
    nearest = difflib.get_close_matches(str(name).lower(), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
