"""Opening, reading and writing a repo of the Hub, with the client's errors explained."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from huggingface_hub import HfApi, RepoFile, constants, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import httpx, validate_repo_id

from hf_reprlearn.errors import UserError

_LOG_IN = "Run `hf auth login`, or set HF_TOKEN to a token with write access."


@dataclass(frozen=True, kw_only=True)
class Target:
    """Where an upload is to go. `private` is True for `--private`, False for `--public`, and else None."""

    repo_id: str
    private: bool | None = None
    revision: str | None = None
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        try:
            validate_repo_id(self.repo_id)
        except HFValidationError as error:
            raise UserError(f"{self.repo_id!r} cannot name a repo; write owner/name. {error}") from error

    def require_token(self) -> None:
        if not (self.token or get_token()):
            raise UserError(f"There is no Hub token. {_LOG_IN}")


@dataclass(frozen=True)
class Repo:
    """A repo that may be written to. `id` has its owner, even if the name that was given had none."""

    id: str
    private: bool
    revision: str | None
    api: HfApi

    def files(self) -> dict[str, RepoFile]:
        """List the branch's files by their paths. The branch is created if need be."""
        if self.revision not in (None, constants.DEFAULT_REVISION) and not self.revision.startswith("refs/pr/"):
            self.api.create_branch(self.id, branch=self.revision, exist_ok=True)
        entries = self.api.list_repo_tree(self.id, recursive=True, revision=self.revision)
        return {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}

    def read(self, name: str) -> bytes:
        """Download a file, and leave nothing in the cache of models."""
        with tempfile.TemporaryDirectory() as cache:
            return Path(self.api.hf_hub_download(self.id, name, revision=self.revision, cache_dir=cache)).read_bytes()


def visibility(private: bool | None, public: bool, private_flag: str = "--private") -> bool | None:
    """Join the two flags into the `private` of a `Target`."""
    if private and public:
        raise UserError(f"{private_flag} and --public are both given. Leave one out.")
    return False if public else private


def open_repo(target: Target) -> Repo:
    """Create a repo unless it exists, private unless asked otherwise, and make sure that the token may write to it."""
    api = HfApi(token=target.token)
    with explained(target.repo_id):
        repo_id = api.create_repo(target.repo_id, private=target.private is not False, exist_ok=True).repo_id
        try:
            api.auth_check(repo_id, write=True)  # `create_repo` accepts anyone's repo, if it exists
        except HfHubHTTPError as error:
            if error.response.status_code in (401, 403):  # a mirror may not answer this question at all
                raise
        is_private = bool(api.model_info(repo_id).private)  # a repo that does not say is taken to be public
    if target.private and not is_private:
        raise UserError(f"{repo_id} exists and is public, so nothing was uploaded. Make it private, or name another.")
    return Repo(repo_id, is_private, target.revision, api)


def is_public_model(repo_id: str) -> bool:
    """Whether the Hub shows a model to someone without a token."""
    with explained(repo_id):
        try:
            return HfApi(token=False).model_info(repo_id).private is False
        except (RepositoryNotFoundError, HFValidationError):
            return False


def address(repo_id: str, revision: str | None) -> str:
    return f"{constants.ENDPOINT}/{repo_id}" + (f"/tree/{quote(revision, safe='')}" if revision else "")


@contextmanager
def explained(repo_id: str) -> Iterator[None]:
    """Turn what the Hub client raises into a message with a way out."""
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
