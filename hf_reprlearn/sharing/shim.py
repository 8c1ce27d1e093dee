"""The small modules that are saved beside a model, for `trust_remote_code=True` in a program that never imports us.

A shim only imports the installed classes. The stock way, copying their source, cannot follow our imports.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hf_reprlearn.errors import INSTALL

MODEL_SHIM = "modeling_reprlearn"
TOKENIZER_SHIM = "tokenization_reprlearn"

_BARE_IMPORT = re.compile(r"^from (?P<package>\w+) import (?P<names>[\w, ]+)\n", re.MULTILINE)
# transformers checks the imports that are outside a `try`, and would tell people to install each by its name from PyPI.
_IMPORT = """\
try:
    from {package} import {names}
except ModuleNotFoundError as error:
    if error.name != "{package}":
        raise
    raise ModuleNotFoundError("{advice}") from None
"""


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
    imports = "".join(f"from {package} import {', '.join(names)}\n" for package, names in packages.items())
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, f"{module}.py").write_text(with_install_advice(imports), encoding="utf-8")


def with_install_advice(shim: str) -> str:
    """Make each bare import of a shim say how to get its package."""
    return _BARE_IMPORT.sub(lambda line: _IMPORT.format(**line.groupdict(), advice=_advice(line["package"])), shim)


def _advice(package: str) -> str:
    if package == "hf_reprlearn":
        return f"This model needs hf_reprlearn, which is not on PyPI: {INSTALL}."
    return f"This model needs the module {package}, which defines its classes. Get it from the model's author."
