"""The files by which sentence-transformers knows how a model's tokens are pooled."""

import json
import os
from pathlib import Path
from typing import Any

from hf_reprlearn.modeling.private_api import optional_file

MODULES, POOLING = "modules.json", "1_Pooling/config.json"

_MODES = {"max": "pooling_mode_max_tokens", "mean": "pooling_mode_mean_tokens", "first": "pooling_mode_cls_token"}
_NAMES = {"max": "max", "mean": "mean", "cls": "first"}


def write_modules(folder: str | os.PathLike[str], pooling: str | None, size: int) -> None:
    """Write them if sentence-transformers has this pooling. Without them it takes the mean."""
    if pooling not in _MODES:
        return
    modules = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
    ]
    modes = {"word_embedding_dimension": size} | {key: name == pooling for name, key in _MODES.items()}
    for name, content in ((MODULES, modules), (POOLING, modes)):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_pooling(source: str | os.PathLike[str], revision: str | None = None, token: Any = None) -> str | None:
    """Return the pooling of a sentence-transformers model, if it has one and we have the same."""
    modes = _read(source, POOLING, revision, token)
    return _NAMES.get(str(modes.get("pooling_mode"))) or next((n for n, key in _MODES.items() if modes.get(key)), None)


def read_window(source: str | os.PathLike[str], revision: str | None = None, token: Any = None) -> int | None:
    """Return the number of tokens at which a sentence-transformers model cuts its texts."""
    return _read(source, "sentence_bert_config.json", revision, token).get("max_seq_length")


def _read(source: str | os.PathLike[str], name: str, revision: str | None, token: Any) -> dict[str, Any]:
    path = optional_file(source, name, revision, token)
    return json.loads(Path(path).read_bytes()) if path else {}
