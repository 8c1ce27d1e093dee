"""Telling a file of vectors from a model by its name."""

import os
import re
from pathlib import Path

_FILE_NAME = re.compile(r".*\.(txt|vec|bin|gz|zip)", re.IGNORECASE)


def is_vector_file(source: object) -> bool:
    """Whether a source is a file, or is named like one, and so is not a model's folder or Hub id."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source).expanduser()
    return not path.is_dir() and (path.exists() or bool(_FILE_NAME.fullmatch(path.name)))
