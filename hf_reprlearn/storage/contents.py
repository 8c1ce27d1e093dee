"""Which files of a folder make up a model, and which of them this library wrote."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

BOOKKEEPING = "_reprlearn"
"""A folder inside an output folder, which is never published. The stock `Trainer` uploads no name like it."""

MANIFEST = f"{BOOKKEEPING}/files.json"
WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
IMAGE_PROCESSOR = "preprocessor_config.json"
CARD, RECIPE, RESULTS, HISTORY = RUN_RECORDS = ("README.md", "recipe.yaml", "results.json", "history.json")

_WRITTEN = (
    *("config.json", "generation_config.json", WEIGHTS, SHARD_INDEX, "tokenizer.json", "tokenizer_config.json"),
    *("modeling_reprlearn.py", "tokenization_reprlearn.py", "modules.json", "1_Pooling/config.json", IMAGE_PROCESSOR),
)
STANDARD_FILES = (*_WRITTEN, "special_tokens_map.json", "added_tokens.json", "chat_template.jinja")
"""The files of a model and its tokenizer whose names are the same for every architecture."""

_OF_OUR_MODELS = (*_WRITTEN, "model-*-of-*.safetensors", "training_args.bin")
_OF_OTHER_MODELS = (
    *("vocab.txt", "vocab.json", "merges.txt", "*.spm", "spiece.model", "sentencepiece*.model", "tokenizer.model"),
    *("sentence_bert_config.json", "pytorch_model*.bin", "adapter_config.json", "adapter_model.safetensors"),
    "export.json",
)
_OF_ELMO = ("*options.json", "*weights*.hdf5")


def model_files(folder: Path) -> set[str]:
    """Name the files in a folder that a loader would take for parts of a model, whoever wrote them."""
    return _matching(folder, (*STANDARD_FILES, *_OF_OUR_MODELS, *_OF_OTHER_MODELS))


def source_files(folder: Path) -> set[str]:
    """Name the files that must stay as they are while the model in a folder is in use."""
    return model_files(folder) | own_files(folder) | _matching(folder, (*_OF_ELMO, *RUN_RECORDS))


def own_files(folder: Path) -> set[str]:
    """Name the files that this library wrote into a folder. A card or a recipe that was edited is the user's."""
    listed = json_object(folder / MANIFEST).get("files", {})
    names = {name for name in (*listed, *_recognised(folder, bool(listed))) if is_inside(folder, name)}
    return {name for name in names if (folder / name).is_file() and _is_ours(folder / name, listed.get(name))}


def is_inside(folder: Path, name: str) -> bool:
    """Whether a listed file lies in its folder. The list of a downloaded folder could name any file."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


def checksum_of(file: Path) -> str | None:
    """Return the checksum for the manifest, if this file has a name that users also give to files of their own."""
    return sha256_of(file) if file.name in (CARD, RECIPE, "config.json") else None


def weights_checksum(folder: Path) -> str | None:
    """Return the SHA-256 of a model's weights, as the Hub lists it. Weights in several shards have none."""
    return sha256_of(folder / WEIGHTS) if (folder / WEIGHTS).is_file() else None


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def has_other_weights(folder: Path) -> bool:
    """Whether weights were saved into a folder after its card and its other records, which are then not theirs."""
    recorded = json_object(folder / MANIFEST).get("weights")
    return recorded is not None and recorded != weights_checksum(folder)


def json_object(path: Path) -> dict[str, Any]:
    """Read a file that holds a JSON object. Any other file, or none, gives an empty dictionary."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _recognised(folder: Path, has_manifest: bool) -> set[str]:
    """Tell our files by their content. `save_pretrained` writes no manifest, and nor did the first release."""
    if not has_manifest and "hf_reprlearn" in str((export := json_object(folder / "export.json")).get("versions")):
        return set(export.get("files", ()))
    if not has_manifest and "hf_reprlearn" in str(json_object(folder / RESULTS).get("versions")):
        return _matching(folder, (*_OF_OUR_MODELS, *RUN_RECORDS))
    if _is_our_config(folder / "config.json"):
        return _matching(folder, _OF_OUR_MODELS if has_manifest else (*_OF_OUR_MODELS, RECIPE))
    return set()


def _is_ours(file: Path, checksum: str | None) -> bool:
    return checksum in (None, checksum_of(file)) or _is_our_config(file)


def _is_our_config(file: Path) -> bool:
    return str(json_object(file).get("model_type")).startswith("reprlearn-")


def _matching(folder: Path, patterns: Iterable[str]) -> set[str]:
    return {path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)}
