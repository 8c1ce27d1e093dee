"""Uploading a model folder or an export to the Hub."""

import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, RepoFile

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.files import Files, export_files, model_files, replaces_weights, superseded
from hf_reprlearn.hub.metadata import require_license
from hf_reprlearn.hub.provenance import Exposure
from hf_reprlearn.hub.repo_card import Card, read_card
from hf_reprlearn.hub.repos import Repo, Target, address, explained, open_repo, visibility
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.runtime.exported import FORMAT_VERSIONS, SETTINGS, is_exported
from hf_reprlearn.sharing.shim import MODEL_SHIM, TOKENIZER_SHIM
from hf_reprlearn.storage.contents import CARD, RESULTS, WEIGHTS, has_other_weights
from hf_reprlearn.tasks.exported_model import open_export
from hf_reprlearn.tasks.loading import check_saved_model, load_tokenizer

logger = logging.getLogger(__name__)

_INT8 = "-int8"
_EXPORT_FOLDERS = [name + ending for name in FORMAT_VERSIONS for ending in ("", _INT8)]


def push(
    model: str | os.PathLike[str],
    repo_id: str,
    *,
    public: bool = False,
    private: bool | None = None,
    license: str | None = None,
    revision: str | None = None,
    dry_run: bool = False,
    token: str | None = None,
) -> str:
    """Upload a model to the Hub with its tokenizer, card, recipe and results, in one commit.

    Nothing else in the folder is uploaded, and the folder is not changed.

    Args:
        model: The model's folder. One that `export` wrote goes beside the repo's model, into a folder named for its
            format, such as onnx/ or ctranslate2-int8/.
        repo_id: "owner/name", or a name under your own account. A new repo is private, unless `public`.
        public: Create the repo public. Without it, an upload to a repo that is public already is refused if it would
            expose a vocabulary that may come from your own text, or the names of your files.
        private: True refuses a repo that exists and is public. False is the same as `public`.
        license: The licence that the uploaded card names, such as "apache-2.0".
        revision: The branch to commit to, which is created if need be.
        dry_run: Check the model and its card, and log what would be uploaded, without a token or a connection.
        token: The access token. By default that of `hf auth login` or HF_TOKEN.

    Returns:
        The repo's URL.

    Examples:
        >>> url = hf_reprlearn.push("my-tagger", "your-name/ner", dry_run=True)
        >>> url.endswith("/your-name/ner")
        True
    """
    folder = Path(model).expanduser()
    target = Target(repo_id=repo_id, private=visibility(private, public), revision=revision, token=token)
    if not folder.is_dir():
        raise UserError(f"{model} is not a folder. Name the --output_dir of a run.")
    if not dry_run:
        target.require_token()
    if not is_exported(folder):
        upload: ModelUpload | _ExportUpload = ModelUpload(folder, license and require_license(license))
    elif license is None:
        upload = _ExportUpload(folder)
    else:
        raise UserError("An export has no card of its own. Give --license when you push the model.")
    logger.info("%s: %s.", "Would upload" if dry_run else "To upload", ", ".join(upload.shown))
    if upload.exposure.has_name_list:
        logger.warning(
            "The model's name list goes along, in tokenizer_config.json, and whoever has the model can read it. "
            "`reprlearn convert --names_file none` makes a copy without it."
        )
    if dry_run:
        logger.warning("If %s is new, it will be %s.", repo_id, "public" if target.private is False else "private")
        if target.private is None and (risk := upload.exposure.risk()):
            logger.warning("If it exists and is public, it may be refused without --public: %s.", risk)
        logger.info("Nothing was uploaded.")
        return address(repo_id, revision)
    repo = open_repo(target)
    upload.exposure_in(repo).check(repo, target)
    upload.send(repo)
    if not repo.private:
        logger.warning("%s is public: anyone can download it.", repo.id)
    else:
        logger.warning("%s is private. To share it, make it public in its settings on the Hub.", repo.id)
    return address(repo.id, revision)


class ModelUpload:
    """A model's folder to upload. Building this checks that it is complete, and that the Hub would accept its card."""

    def __init__(self, folder: Path, license: str | None = None) -> None:
        config, tokenizer = check_saved_model(folder)
        if isinstance(config, ReprlearnConfig):
            _check_shim(MODEL_SHIM, folder / "config.json")
            if tokenizer is not None:
                _check_shim(TOKENIZER_SHIM, folder / "tokenizer_config.json")
        results = _record((folder / RESULTS).read_bytes()) if (folder / RESULTS).is_file() else None
        if results and has_other_weights(folder):
            raise UserError(
                f"The weights in {folder} were saved after the run that its card and {RESULTS} describe. Load the "
                "model and its tokenizer, save them to a new folder, and push that."
            )
        provenance = results and results.get("provenance")
        self.exposure = Exposure(tokenizer, provenance, provenance["names_own_files"] if provenance else bool(results))
        self.license, self.has_card = license, (folder / CARD).is_file()
        self.card = read_card(folder, config, results, license)
        self.files = model_files(folder, tokenizer)
        self.shown = [CARD, *self.files]

    def exposure_in(self, repo: Repo) -> Exposure:
        return self.exposure

    def send(self, repo: Repo, message: str = "Upload the model") -> CommitInfo:
        """Commit the files, and remove what belongs to the repo's earlier model."""
        with explained(repo.id):
            there = repo.files()
            if stale := superseded(repo, there, self.files, self.exposure.tokenizer):
                logger.warning("The repo's %s belong to the earlier model, and are removed.", ", ".join(stale))
            exports = [place for place in _EXPORT_FOLDERS if f"{place}/{SETTINGS}" in there]
            for place in exports if exports and replaces_weights(there, self.files) else ():
                logger.warning("The repo's %s/ is of the earlier weights, and is removed. Push a new export.", place)
                stale += [name for name in there if name.startswith(f"{place}/")]
            return _commit(repo, self._card(repo, there) | self.files, stale, message)

    def _card(self, repo: Repo, there: Mapping[str, RepoFile]) -> Files:
        """Return the card to upload. If the folder has none, keep the repo's, without its claims about old weights."""
        if self.has_card or CARD not in there:
            return {CARD: self.card.for_repo(repo.id)}
        card = earlier = Card.parse(repo.read(CARD).decode(errors="replace"), f"The {CARD} of {repo.id}")
        if replaces_weights(there, self.files):
            card = Card({key: value for key, value in card.metadata.items() if key != "model-index"}, card.text)
            if RESULTS in there or earlier.is_of_another_model(self.card):
                logger.warning("The repo's card was generated for the earlier model, and stays only in its history.")
                terms = {key: value for key, value in earlier.metadata.items() if str(key).startswith("license")}
                card = Card(self.card.metadata | terms, self.card.text)
        card = card.with_license(self.license)
        return {} if card == earlier else {CARD: card.for_repo(repo.id)}


class _ExportUpload:
    """An export to upload. Building this checks that it is complete."""

    def __init__(self, folder: Path) -> None:
        settings = (exported := open_export(folder)).settings
        self.source_weights = settings.get("source_weights")
        self.place = exported.format + (_INT8 if settings["int8"] else "")
        self.files = export_files(folder, settings["files"], self.place)
        self.shown = [
            *(name for name in self.files if "/reprlearn_runtime/" not in name),
            "and what predict.py imports",
        ]
        self.exposure = Exposure(load_tokenizer(folder, needs_words=False), None)

    def exposure_in(self, repo: Repo) -> Exposure:
        """Use the provenance of the repo's model, as an export has none. It applies if the vocabularies match."""
        with explained(repo.id):
            has_record = not repo.private and repo.api.file_exists(repo.id, RESULTS, revision=repo.revision)
            results = _record(repo.read(RESULTS)) if has_record else None
        return self.exposure._replace(provenance=results and results.get("provenance"))

    def send(self, repo: Repo) -> CommitInfo:
        with explained(repo.id):
            weights = (there := repo.files()).get(WEIGHTS)
            if self.source_weights and weights and weights.lfs and weights.lfs.sha256 != self.source_weights:
                raise UserError(
                    f"This export was made from other weights than those in {repo.id}, so nothing was uploaded. Push "
                    "its model first, or export the repo's model."
                )
            earlier = {name for name in there if name.startswith(f"{self.place}/")}
            if earlier and f"{self.place}/{SETTINGS}" not in earlier:
                raise UserError(
                    f"{repo.id} has another program's {self.place}/, so nothing was uploaded. Name another repo."
                )
            return _commit(repo, self.files, sorted(earlier - self.files.keys()), "Upload the export")


def _record(content: bytes) -> dict[str, Any] | None:
    """Read a results.json, unless it is damaged or another program's."""
    with suppress(ValueError):
        if isinstance(results := json.loads(content), dict) and {"recipe", "data", "metrics"} <= results.keys():
            return results
    return None


def _check_shim(shim: str, named_in: Path) -> None:
    if shim.encode() in named_in.read_bytes() and not named_in.with_name(f"{shim}.py").is_file():
        raise UserError(f"{named_in.parent} lacks {shim}.py. Load the model and its tokenizer, and save them again.")


def _commit(repo: Repo, files: Files, removed: list[str], message: str) -> CommitInfo:
    additions = [CommitOperationAdd(name, content) for name, content in files.items()]
    deletions = [CommitOperationDelete(name) for name in removed]
    return repo.api.create_commit(repo.id, [*additions, *deletions], commit_message=message, revision=repo.revision)
