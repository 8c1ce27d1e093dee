"""Reading the fields of `TrainingArguments` from the source of the installed transformers, without importing it."""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_FILES = {"TrainingArguments": "training_args.py", "Seq2SeqTrainingArguments": "training_args_seq2seq.py"}


@cache
def training_keys(class_name: str) -> set[str] | None:
    """Name the fields of one of the two classes, or return None if this release declares them in another way."""
    if class_name not in _FILES or (spec := find_spec("transformers")) is None or spec.origin is None:
        return None
    try:
        module = ast.parse(Path(spec.origin).with_name(_FILES[class_name]).read_bytes())
    except OSError:
        return None
    for node in module.body:
        if isinstance(node, ast.ClassDef) and node.name == class_name:
            inherited = [training_keys(ast.unparse(base)) for base in node.bases]
            own = {ast.unparse(line.target) for line in node.body if isinstance(line, ast.AnnAssign)}
            return None if None in inherited else own.union(*filter(None, inherited))
    return None
