"""Copying `predict.py`, and the modules that it imports, beside an exported model."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

SCRIPT, PACKAGE = "predict.py", "reprlearn_runtime"

_ROOT = Path(__file__).parents[1]
_SCRIPT_SOURCE = _ROOT / "commands" / "standalone.py"
_OWN_NAME = re.compile(rf"(?<=^from ){_ROOT.name}\b", re.MULTILINE)


def write_script(folder: Path) -> None:
    """The copies are a package of another name, whose `__init__` files are empty: ours import torch."""
    waiting, copied = [_SCRIPT_SOURCE], set()
    while waiting:
        if (path := waiting.pop()) in copied:
            continue
        copied.add(path)
        source, relative = path.read_text(encoding="utf-8"), Path(PACKAGE, path.relative_to(_ROOT))
        target = folder / (SCRIPT if path == _SCRIPT_SOURCE else relative)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(_OWN_NAME.sub(PACKAGE, source), encoding="utf-8")
        waiting += _imported(source)
    for package in {path.parent for path in (folder / PACKAGE).rglob("*.py")}:
        (package / "__init__.py").write_text('"""Copied from hf_reprlearn, for predict.py."""\n', encoding="utf-8")


def _imported(source: str) -> Iterator[Path]:
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and (parts := str(node.module).split("."))[0] == _ROOT.name:
            place = _ROOT.joinpath(*parts[1:])
            yield from (
                (place / f"{each.name}.py" for each in node.names) if place.is_dir() else [place.with_suffix(".py")]
            )
