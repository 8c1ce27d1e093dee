"""Writing `predict.py` beside an exported model, with copies of the modules that it imports."""

import ast
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from hf_reprlearn.runtime import script
from hf_reprlearn.runtime.exported import Exported

SCRIPT, PACKAGE = "predict.py", "reprlearn_runtime"

_ROOT = Path(__file__).parents[1]
_OWN_NAME = re.compile(rf"(?<=\bfrom ){_ROOT.name}\b")
_SPELLING_MODULES = {  # `piece_ids` are for a contextual model, which cannot be exported
    "char_ids": "text/characters.py",
    "attribute_ids": "text/templates.py",
    "ngram_ids": "text/ngrams.py",
}
_SCRIPT_SOURCE = '''"""Runs the exported model in this file's folder. It needs only {packages}.

    python predict.py "Angela Merkel visited Lisbon."

It reads and prints what `reprlearn predict` does.
"""

import sys
from pathlib import Path

from {export.__module__} import {export.__name__}
from {predictor.__module__} import {predictor.__name__}
from {script.__name__} import main

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    sys.exit(main({predictor.__name__}, folder, export_class={export.__name__}))
'''


def write_script(
    folder: Path,
    predictor_class: type,
    spelled_outputs: Iterable[str] = (),
    export_class: type = Exported,
    packages: str = "onnxruntime, tokenizers and numpy",
) -> None:
    """Write the script that runs this `Predictor`, and copy the modules that the two import at their top level.

    Of the modules that are imported inside a function, only those of the tokenizer's `spelled_outputs` are copied.
    A module's text file of the same name goes with it. The script opens its folder as an `export_class`, and says that
    it needs the `packages`.

    The copies form a package of another name, whose `__init__` files are empty, since ours import torch.
    """
    source = _SCRIPT_SOURCE.format(predictor=predictor_class, export=export_class, script=script, packages=packages)
    (folder / SCRIPT).write_text(_OWN_NAME.sub(PACKAGE, source), encoding="utf-8")
    waiting = [*_imported(source), *(_ROOT / _SPELLING_MODULES[name] for name in spelled_outputs)]
    while waiting:
        path = waiting.pop()
        if not (target := folder / PACKAGE / path.relative_to(_ROOT)).exists():
            source = path.read_text(encoding="utf-8")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(_OWN_NAME.sub(PACKAGE, source), encoding="utf-8")
            waiting += _imported(source)
            if (data := path.with_suffix(".txt")).is_file():
                shutil.copyfile(data, target.with_suffix(".txt"))
    for package in {path.parent for path in (folder / PACKAGE).rglob("*.py")}:
        (package / "__init__.py").write_text('"""Copied from hf_reprlearn, for predict.py."""\n', encoding="utf-8")


def _imported(source: str) -> Iterator[Path]:
    """Yield the files of this library that a module imports at its top level."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and (parts := str(node.module).split("."))[0] == _ROOT.name:
            place = _ROOT.joinpath(*parts[1:])
            yield from (
                (place / f"{each.name}.py" for each in node.names) if place.is_dir() else [place.with_suffix(".py")]
            )
