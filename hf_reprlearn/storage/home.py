"""Names that begin with `~`, which no shell has expanded if they were quoted, or come from a recipe or from Python."""

import os
from typing import Any


def expand_home(source: Any) -> Any:
    """Expand the `~` of a model's or a tokenizer's folder. Return a Hub id, None or a loaded object as it is."""
    if isinstance(source, str | os.PathLike) and os.fspath(source).startswith("~"):
        return os.path.expanduser(source)  # noqa: PTH111 - `Path` raises for an unknown user
    return source
