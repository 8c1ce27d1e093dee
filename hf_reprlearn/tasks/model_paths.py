"""Telling a mistaken path from the id of a model on the Hub."""

import os
from pathlib import Path

from hf_reprlearn.errors import UserError


def refuse_missing_model(source: str | os.PathLike[str]) -> None:
    """Refuse a path that does not exist, unless it may be a Hub id."""
    path = Path(source)
    if not path.exists() and (path.is_absolute() or len(path.parts) > 2 or str(source).startswith((".", "~"))):
        raise UserError(f"{source} does not exist. Name a model's folder, or its id on the Hub.")
