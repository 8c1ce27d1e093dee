"""The flags that the commands which load a model share, wherever those commands live."""

import argparse
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import STDIN, explaining_read_errors
from hf_reprlearn.formats.vectors.names import is_vector_file
from hf_reprlearn.options import as_list
from hf_reprlearn.tasks.imports import is_deferred
from hf_reprlearn.tasks.index import read_index
from hf_reprlearn.tasks.model_paths import refuse_missing_model

_MODEL_FLAGS = ("model", "model_name_or_path", "teacher", "encoder")
_NO_FILES = (STDIN, "", "null", "none", "None")


def command_parser(
    command: str, description: str, model: str = "a folder or a Hub id, ours or stock"
) -> argparse.ArgumentParser:
    """Return the parser of `reprlearn COMMAND MODEL`. Flags that are not given are left out of its result."""
    parser = argparse.ArgumentParser(
        f"reprlearn {command}", description=description, allow_abbrev=False, argument_default=argparse.SUPPRESS
    )
    parser.add_argument("model", metavar="MODEL", help=model)
    return parser


def add_loading_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--device` and the flags of `add_hub_flags`."""
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the best there is)")
    add_hub_flags(parser)


def add_hub_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags for loading a model from the Hub."""
    parser.add_argument("--model_revision", dest="revision", help="the branch, tag or commit of a model on the Hub")
    parser.add_argument("--trust_remote_code", action="store_true", help="run code that comes with the model")


def check_suffix(target: str | None, *suffixes: str) -> None:
    """Refuse an `--output_file` whose name ends in none of these suffixes."""
    if target is not None and not target.lower().endswith(suffixes):
        raise UserError(
            f"--output_file {target} is of no kind that is written here, so end its name in {' or '.join(suffixes)}."
        )


def check_paths(flags: Mapping[str, Any], takes_vectors: bool = False, split: str = "train") -> None:
    """Refuse a model, a `--data_dir` or a `--..._file` to read that is plainly missing, before the slow imports.

    Args:
        flags: The parsed command line.
        takes_vectors: Whether the `model` may be a file of word vectors.
        split: The first split that the command reads from a `--data_dir`.
    """
    if not is_deferred():  # whoever reads them says so at once
        return
    outputs = {"output_file", *read_index()["output_keys"]}
    of_vectors = ("word_vectors", "model") if takes_vectors else ("word_vectors",)
    for key, given in flags.items():
        for path in (each for each in as_list(given) if isinstance(each, str) and not each.startswith("[")):
            is_input = key.endswith("_file") and key not in outputs
            with suppress(OSError):  # such as a name that is too long
                if is_input or (key in of_vectors and is_vector_file(path)):
                    _refuse_missing_file(path)
                elif key == "data_dir" and path not in _NO_FILES and not Path(path).expanduser().is_dir():
                    raise UserError(
                        f"--data_dir {path} is not a folder. Check the path, or name a file with --{split}_file."
                    )
                elif key in _MODEL_FLAGS and not Path(path).expanduser().exists():
                    refuse_missing_model(path)


def _refuse_missing_file(name: str) -> None:
    """A name may also be that of a part of an archive, or stand for a pair of files such as train.en and train.de."""
    path = Path(name).expanduser()
    if name in _NO_FILES or path.exists() or any(parent.is_file() for parent in path.parents):
        return
    beside = set(os.listdir(path.parent)) if path.parent.is_dir() else set()  # noqa: PTH208 - only the names

    def beginning_with(prefix: str) -> set[str]:
        return {each for each in beside if each.startswith((f"{prefix}.", f"{prefix}-"))}

    stem = path.name.removesuffix(".gz").rpartition(".")[0]
    if not beginning_with(path.name.removesuffix(".")) - {f"{path.name}.gz"} and len(stem and beginning_with(stem)) < 2:
        with explaining_read_errors(name):
            path.stat()
