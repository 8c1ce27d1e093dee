"""The one-line modules that are saved beside a model, for `trust_remote_code=True` in a program that never imports us.

A shim only imports the installed classes. The stock way, copying their source, cannot follow our imports.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MODEL_SHIM = "modeling_reprlearn"
TOKENIZER_SHIM = "tokenization_reprlearn"


class LoadedThroughShim:
    """Keeps transformers from marking a class as remote code, whose source the next save would try to copy."""

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: importing the package has registered the class."""


def write_shim(folder: str | os.PathLike[str], module: str, classes: Iterable[type]) -> None:
    """Write the module that imports these classes from the top of their packages."""
    packages: dict[str, list[str]] = {}
    for cls in classes:
        packages.setdefault(cls.__module__.partition(".")[0], []).append(cls.__name__)
    lines = [f"from {package} import {', '.join(names)}\n" for package, names in packages.items()]
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, f"{module}.py").write_text("".join(lines), encoding="utf-8")
