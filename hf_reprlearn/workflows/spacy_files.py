"""The copies of a model, and of the files that its parameters name, in a saved spaCy pipeline."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from hf_reprlearn.runtime.exported import SETTINGS, is_exported
from hf_reprlearn.storage.contents import RUN_RECORDS, is_inside, json_object

_SOURCES = "sources.json"
"""What the config named when the copies were made. The copy for each key is in a folder of that name."""

_OF_SENTENCE_ENCODERS = (
    *("sentence_*_config.json", "config_sentence_transformers.json"),
    *("[0-9]_*/config.json", "[0-9]_*/model.safetensors"),
)


def copy_sources(folder: Path, named: Mapping[str, str], paths: Mapping[str, str]) -> None:
    """Fill a component's folder. The sources may lie in it, as they do when a pipeline is saved where it was loaded.

    Args:
        folder: The component's.
        named: What the config has under "model", and under each parameter that names a file.
        paths: Where those are that lie on this machine. A model on the Hub is not copied.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for key, path in paths.items():
            source = Path(path)
            files = _model_files(source) if key == "model" else _named_files(source)
            for name, content in files.items():
                (target := Path(scratch, key, name)).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, bytes):
                    target.write_bytes(content)
                else:
                    shutil.copyfile(content, target)
        for key in paths:
            shutil.rmtree(folder / key, ignore_errors=True)
            Path(scratch, key).rename(folder / key)
    (folder / _SOURCES).write_text(json.dumps({key: named[key] for key in paths}), encoding="utf-8")


def copied_sources(folder: Path, named: Mapping[str, str]) -> dict[str, str]:
    """Return the path of each copy, unless the config has since been changed to name another source."""
    saved, paths = json_object(folder / _SOURCES), {}
    for key in (key for key, name in named.items() if saved.get(key) == name):
        paths[key] = str(folder.absolute() / key / ("" if key == "model" else Path(named[key]).name))
    return paths


def _named_files(source: Path) -> Mapping[str, Path | bytes]:
    """A parameter may name a folder of text files, as `names_file` does."""
    if not source.is_dir():
        return {source.name: source}
    files = (path for path in source.iterdir() if path.is_file() and ".txt" in path.name.lower())
    return {f"{source.name}/{path.name}": path for path in files}


def _model_files(folder: Path) -> Mapping[str, Path | bytes]:
    """Return the files that make up a model or an export, without checkpoints, access tokens or the user's others."""
    if is_exported(folder):
        names, files = json_object(folder / SETTINGS)["files"], {}
    else:
        from hf_reprlearn.hub.files import model_files  # which imports transformers
        from hf_reprlearn.tasks.loading import load_tokenizer

        published = model_files(folder, load_tokenizer(folder, needs_words=False))
        files = {name: content for name, content in published.items() if name not in RUN_RECORDS}
        patterns = _OF_SENTENCE_ENCODERS if "modules.json" in files else ()
        names = [path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)]
    return {name: folder / name for name in names if is_inside(folder, name) and (folder / name).is_file()} | files
