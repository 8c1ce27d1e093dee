"""Uploading a model folder to the Hub."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, constants, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx, validate_repo_id

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.model_card import card_for_repo, read_card
from hf_reprlearn.modeling.base import ReprlearnConfig
from hf_reprlearn.modeling.sentence_modules import MODULES, POOLING
from hf_reprlearn.runtime.exported import SETTINGS, Exported, is_exported
from hf_reprlearn.shim import MODEL_SHIM, TOKENIZER_SHIM
from hf_reprlearn.tasks.loading import check_saved_model

logger = logging.getLogger(__name__)

_INDEX = "model.safetensors.index.json"
_PUBLISHED = (
    *("config.json", "generation_config.json", "model.safetensors", _INDEX, f"{MODEL_SHIM}.py"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", f"{TOKENIZER_SHIM}.py", "recipe.yaml", "results.json"),
    *("history.json", MODULES, POOLING),
)
_FLOAT_FOLDER, _INT8_FOLDER = _EXPORT_FOLDERS = ("onnx", "onnx-int8")
_LOG_IN = "Run `hf auth login`, or set HF_TOKEN to a token with write access."


class Repo(NamedTuple):
    """A repo that may be written to. `id` has its owner, even if the name that was given had none."""

    id: str
    private: bool


def push(
    model: str | os.PathLike[str],
    repo_id: str,
    *,
    private: bool | None = None,
    license: str | None = None,
    revision: str | None = None,
    dry_run: bool = False,
    token: str | None = None,
) -> str:
    """Upload a model with its tokenizer, card, recipe and results in one commit, and return its address.

    Nothing else in the folder is uploaded, and the folder is not changed.

    Args:
        model: The model's folder. One that `export` wrote goes beside the repo's model, into onnx/ or onnx-int8/.
        repo_id: "owner/name", or a name under your own account. The repo is created if need be.
        private: Create it private, and refuse one that exists and is public.
        license: The licence that the uploaded card names, such as "apache-2.0".
        revision: The branch to commit to, which is created if need be.
        dry_run: Check the model and log what would be uploaded, without a token or a connection.
        token: By default that of `hf auth login` or HF_TOKEN.
    """
    folder = Path(model).expanduser()
    check_repo_id(repo_id)
    if not folder.is_dir():
        raise UserError(f"{model} is not a folder. Name the --output_dir of a run.")
    if not dry_run:
        require_token(token)
    if is_exported(folder):
        if license is not None:
            raise UserError("An export has no card of its own. Give --license when you push the model.")
        return _push_export(folder, repo_id, private, revision, dry_run, token)
    config, tokenizer = check_saved_model(folder)
    if isinstance(config, ReprlearnConfig):
        _check_shim(model, MODEL_SHIM, folder / "config.json")
        if tokenizer is not None:
            _check_shim(model, TOKENIZER_SHIM, folder / "tokenizer_config.json")
    card = read_card(folder / "README.md", config)
    names = _published_files(folder)
    if (repo := _begin(repo_id, ["README.md", *names], tokenizer, private, dry_run, token)) is None:
        return _address(repo_id, revision)
    api = HfApi(token=token)
    operations = [CommitOperationAdd("README.md", str(card_for_repo(card, repo.id, license)).encode())]
    operations += [CommitOperationAdd(name, folder / name) for name in names]
    with _explained(repo.id):
        there = _files_on_branch(api, repo.id, revision)
        if exports := [name for name in _EXPORT_FOLDERS if f"{name}/{SETTINGS}" in there]:
            logger.warning("The repo's %s/ is left as it is. If the model has changed, export it again.", exports[0])
        if stale := sorted(there.intersection(_PUBLISHED).difference(names)):
            logger.warning("The repo's %s belong to the earlier model, and are removed.", ", ".join(stale))
        if "README.md" in there and not (folder / "README.md").is_file():
            logger.warning("%s has no card, so the repo's is replaced by a short one.", model)
        deletions = [CommitOperationDelete(name) for name in stale]
        api.create_commit(repo.id, [*operations, *deletions], commit_message="Upload the model", revision=revision)
    return _address(repo.id, revision)


def _check_shim(model: str | os.PathLike[str], shim: str, named_in: Path) -> None:
    if shim.encode() in named_in.read_bytes() and not named_in.with_name(f"{shim}.py").is_file():
        raise UserError(f"{model} lacks {shim}.py. Load the model and its tokenizer, and save them again.")


def _push_export(
    folder: Path, repo_id: str, private: bool | None, revision: str | None, dry_run: bool, token: str | None
) -> str:
    exported = Exported(folder)
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    if missing := set(exported.settings["files"]) - present:
        raise UserError(f"{folder} lacks {min(missing)}. Export the model again.")
    place = _INT8_FOLDER if exported.settings["int8"] else _FLOAT_FOLDER
    files = {f"{place}/{name}": folder / name for name in exported.settings["files"]}
    shown = [name for name in files if name.count("/") == 1] + ["and what predict.py imports"]
    if (repo := _begin(repo_id, shown, exported.tokenizer, private, dry_run, token)) is None:
        return _address(repo_id, revision)
    api = HfApi(token=token)
    with _explained(repo.id):
        earlier = {name for name in _files_on_branch(api, repo.id, revision) if name.startswith(f"{place}/")}
        if earlier and f"{place}/{SETTINGS}" not in earlier:
            raise UserError(f"{repo.id} has another program's {place}/, so nothing was uploaded. Name another repo.")
        operations = [CommitOperationAdd(name, path) for name, path in files.items()]
        deletions = [CommitOperationDelete(name) for name in sorted(earlier - files.keys())]
        api.create_commit(repo.id, [*operations, *deletions], commit_message="Upload the export", revision=revision)
    return _address(repo.id, revision)


def _begin(
    repo_id: str, names: list[str], tokenizer: object, private: bool | None, dry_run: bool, token: str | None
) -> Repo | None:
    """Say what is about to be published, and unless this is a dry run open the repo."""
    logger.info("%s: %s.", "Would upload" if dry_run else "Uploading", ", ".join(names))
    if getattr(tokenizer, "is_word_level", False):
        logger.warning("The tokenizer's vocabulary lists words of the training text, names included.")
    if dry_run:
        logger.warning("If %s is new, it will be %s.", repo_id, "private" if private else "public")
        return None
    repo = open_repo(repo_id, private, token)
    logger.warning("%s is %s.", repo.id, "private" if repo.private else "public: anyone can download it")
    return repo


def _files_on_branch(api: HfApi, repo_id: str, revision: str | None) -> set[str]:
    """The branch is created if need be."""
    if revision not in (None, constants.DEFAULT_REVISION) and not revision.startswith("refs/pr/"):
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    return set(api.list_repo_files(repo_id, revision=revision))


def check_repo_id(repo_id: str) -> None:
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise UserError(f"{repo_id!r} cannot name a repo; write owner/name. {error}") from error


def require_token(token: str | None = None) -> None:
    if not (token or get_token()):
        raise UserError(f"There is no Hub token. {_LOG_IN}")


def open_repo(repo_id: str, private: bool | None = None, token: str | None = None) -> Repo:
    """Create a repo unless it exists, and make sure that the token may write to it."""
    api = HfApi(token=token)
    with _explained(repo_id):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        try:
            api.auth_check(repo_id, write=True)  # `create_repo` accepts anyone's repo, if it exists
        except HfHubHTTPError as error:
            if error.response.status_code in (401, 403):  # a mirror may not answer this question at all
                raise
        is_private = api.model_info(repo_id).private
    if private and is_private is False:
        raise UserError(f"{repo_id} exists and is public, so nothing was uploaded. Make it private, or name another.")
    return Repo(repo_id, bool(private if is_private is None else is_private))


@contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except HfHubHTTPError as error:
        status, said = error.response.status_code, " ".join((error.server_message or "").split())[:300]
        advice = {
            401: f"The token is not valid. {_LOG_IN}",
            403: f"The token may not write there. Check the owner's name. {_LOG_IN}",
        }.get(status, "Try again later." if status >= 500 or status == 429 else "")
        raise UserError(f"The Hub refused {repo_id} (HTTP {status}{said and f': {said}'}). {advice}".strip()) from error
    except (httpx.HTTPError, ConnectionError) as error:
        raise UserError(
            f"The Hub could not be reached ({type(error).__name__}). Check the connection, HF_ENDPOINT and "
            "HF_HUB_OFFLINE."
        ) from error
    except (ValueError, RuntimeError) as error:  # a card that the Hub rejects, or a large file that did not arrive
        raise UserError(f"The upload to {repo_id} failed: {' '.join(str(error).split())[:400]}") from error


def _published_files(folder: Path) -> list[str]:
    names = set(_PUBLISHED)
    if (folder / _INDEX).is_file():
        names.update(json.loads((folder / _INDEX).read_bytes())["weight_map"].values())
    return sorted(name for name in names if (name == POOLING or name == Path(name).name) and (folder / name).is_file())


def _address(repo_id: str, revision: str | None) -> str:
    return f"{constants.ENDPOINT}/{repo_id}" + (f"/tree/{quote(revision, safe='')}" if revision else "")
