"""Which files of a folder are published, with what content, and which of a repo's files they supersede."""

import hashlib
import json
import re
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from huggingface_hub import RepoFile
from transformers import PreTrainedTokenizerBase
from transformers.models.auto.tokenization_auto import tokenizer_class_from_name
from transformers.tokenization_utils_base import TOKENIZER_CONFIG_FILE
from transformers.utils import CHAT_TEMPLATE_DIR

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.repos import Repo
from hf_reprlearn.sharing.credentials import remove_credentials
from hf_reprlearn.sharing.shim import MODEL_SHIM, TOKENIZER_SHIM, with_install_advice
from hf_reprlearn.storage.contents import BOOKKEEPING, HISTORY, RECIPE, RESULTS, SHARD_INDEX, STANDARD_FILES, sha256_of

Files = dict[str, Path | bytes]
"""The content of each file, by its path in the repo."""

_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_OF_ANY_MODEL = (*STANDARD_FILES, RECIPE, RESULTS, HISTORY)


def model_files(folder: Path, tokenizer: PreTrainedTokenizerBase | None) -> Files:
    """Return the files of a saved model, of its tokenizer and of its run's record. The card is left out."""
    names = {*_OF_ANY_MODEL, *(() if tokenizer is None else _tokenizer_files(folder, tokenizer))}
    if (folder / SHARD_INDEX).is_file():
        shards = json.loads((folder / SHARD_INDEX).read_bytes())["weight_map"].values()
        names.update(name for name in shards if name == Path(name).name)
    return {name: _content(folder / name) for name in sorted(names) if _is_visible(name) and (folder / name).is_file()}


def export_files(folder: Path, names: Collection[str], place: str) -> Files:
    """Return the files that an export lists, under the repo's folder `place`."""
    names = list(filter(_is_visible, names))
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise UserError(f"{folder} lacks {min(missing)}. Export the model again.")
    return {f"{place}/{name}": _content(folder / name) for name in names}


def superseded(
    repo: Repo, there: Collection[str], files: Files, tokenizer: PreTrainedTokenizerBase | None
) -> list[str]:
    """Name the files of the repo's earlier model that the new one lacks, and that could be loaded with it."""
    known = {*_OF_ANY_MODEL, *getattr(tokenizer, "vocab_files_names", {}).values()}
    if TOKENIZER_CONFIG_FILE in there:
        with suppress(ValueError, KeyError, AttributeError, ImportError):  # a class that is not installed here
            earlier = json.loads(repo.read(TOKENIZER_CONFIG_FILE))["tokenizer_class"]
            known.update(tokenizer_class_from_name(earlier).vocab_files_names.values())
    return sorted(
        name
        for name in there
        if name not in files and (name in known or _WEIGHTS.fullmatch(name) or name.startswith(f"{CHAT_TEMPLATE_DIR}/"))
    )


def replaces_weights(there: Mapping[str, RepoFile], files: Files) -> bool:
    """Whether the repo holds weights, and they are not those of these files."""
    earlier = {name: file for name, file in there.items() if _WEIGHTS.fullmatch(name)}
    return any(name not in files or not _is_same(file, files[name]) for name, file in earlier.items())


def _is_same(file: RepoFile, content: Path | bytes) -> bool:
    if file.lfs is not None and isinstance(content, Path):
        return sha256_of(content) == file.lfs.sha256
    data = content.read_bytes() if isinstance(content, Path) else content
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == file.blob_id


def _tokenizer_files(folder: Path, tokenizer: PreTrainedTokenizerBase) -> set[str]:
    """Name the files that a tokenizer's class reads, that it was loaded from, or that it writes when saved."""
    names = set(tokenizer.vocab_files_names.values())
    paths = (Path(value) for key, value in tokenizer.init_kwargs.items() if key.endswith("_file") and value)
    names.update(path.name for path in paths if path.parent == folder)
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer.save_pretrained(scratch)
        return names | {path.relative_to(scratch).as_posix() for path in Path(scratch).rglob("*")}


def _is_visible(name: str) -> bool:
    """Whether a path stays inside its folder and out of hidden folders and a run's bookkeeping."""
    path = PurePosixPath(name)
    return not path.is_absolute() and not any(part.startswith(".") or part == BOOKKEEPING for part in path.parts)


def _content(path: Path) -> Path | bytes:
    """Return what is uploaded for a file. A config loses any access token, and a shim gains the install advice."""
    if path.name in (f"{MODEL_SHIM}.py", f"{TOKENIZER_SHIM}.py"):
        return with_install_advice(path.read_text(encoding="utf-8")).encode()
    if not path.name.endswith("config.json"):
        return path
    try:
        saved, cleaned = (json.loads(path.read_bytes()) for _ in range(2))
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}.") from error
    remove_credentials(cleaned)
    return path if json.dumps(cleaned) == json.dumps(saved) else f"{json.dumps(cleaned, indent=2)}\n".encode()
