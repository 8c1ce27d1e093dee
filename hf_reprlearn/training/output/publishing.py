"""Publishing from a run: the checks and the upload of `--push_to_hub`, and `push_to_hub` of the trainer."""

import tempfile
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from transformers import Trainer
from transformers.modelcard import TrainingSummary

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.metadata import require_language, require_license
from hf_reprlearn.hub.provenance import Exposure
from hf_reprlearn.hub.publish import ModelUpload, push
from hf_reprlearn.hub.repos import Target, open_repo, visibility
from hf_reprlearn.options import as_list
from hf_reprlearn.storage.contents import CARD
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe.plan import Recipe


class PublishingTrainer(Trainer):
    """A `Trainer` whose `push_to_hub` keeps the rules of `push`, and sends nothing but the model."""

    recipe: Recipe
    provenance: dict[str, Any]  # what `describe_provenance` says of the run

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> CommitInfo | Future[CommitInfo] | None:
        """Save the model in `output_dir`, and upload it with its tokenizer and the stock card.

        The stock method uploads the whole folder, with whatever else is in it, and overwrites the card there.

        Args:
            commit_message: That of the one commit.
            blocking: With False the result comes as a `Future`, which is done already.
            token: By default the recipe's `hub_token`, or that of `hf auth login` or HF_TOKEN.
            revision: By default `hub_revision`.
            private: False creates the repo public, and lets a public one have a vocabulary from your own text. True
                refuses a public repo. By default the recipe's `public` and `hub_private_repo` decide.
            kwargs: What `create_model_card` takes.
        """
        arguments, recipe = self.args, self.recipe
        if private is None:
            private = visibility(arguments.hub_private_repo, recipe.run.public, "--hub_private_repo")
        target = Target(
            repo_id=self.hub_model_id or arguments.hub_model_id or Path(arguments.output_dir).resolve().name,
            private=private,
            revision=revision or arguments.hub_revision,
            token=token or arguments.hub_token or recipe.token,
        )
        self.callback_handler.on_push_begin(arguments, self.state, self.control)
        self.save_model(_internal_call=True)
        with tempfile.TemporaryDirectory() as folder:
            self.save_model(folder, _internal_call=True)  # in every process, since each may hold a part of the weights
            if not self.is_world_process_zero():
                return None
            commit = self._send(Path(folder), target, commit_message or "Upload the model", kwargs)
        if blocking:
            return commit
        done: Future[CommitInfo] = Future()
        done.set_result(commit)
        return done

    def _send(self, folder: Path, target: Target, message: str, of_card: dict[str, Any]) -> CommitInfo:
        target.require_token()
        license = of_card.get("license") or self.recipe.run.license
        languages = as_list(of_card.get("language") or self.recipe.run.language or None)
        of_card = {"model_name": target.repo_id.rpartition("/")[2]} | of_card
        of_card["tags"] = list(dict.fromkeys(as_list(of_card.get("tags")) + as_list(self.model.model_tags)))
        of_card["language"] = list(map(require_language, languages)) or None
        of_card["license"] = require_license(license) if license else None
        (folder / CARD).write_text(TrainingSummary.from_trainer(self, **of_card).to_model_card(), encoding="utf-8")
        upload, repo = ModelUpload(folder), open_repo(target)
        Exposure(self.processing_class, self.provenance).check(repo, target, "Pass private=False")
        self.hub_model_id: str | None = repo.id
        return upload.send(repo, message)


def publishing_target(recipe: Recipe) -> Target | None:
    """Return the repo of `--push_to_hub`, or None. This needs no connection, and in a dry run no token."""
    if not recipe.training.get("push_to_hub"):
        return None
    target = Target(
        repo_id=recipe.training.get("hub_model_id") or recipe.output_dir.resolve().name,
        private=visibility(recipe.training.get("hub_private_repo"), recipe.run.public, "--hub_private_repo"),
        revision=recipe.training.get("hub_revision"),
        token=recipe.token,
    )
    if not recipe.run.dry_run:
        on_first(target.require_token)
    return target


def check_target(target: Target, trainer: PublishingTrainer) -> None:
    """Create the repo, and check that the token may write to it and that the finished run may be shown there."""
    provenance = trainer.provenance
    Exposure(trainer.processing_class, provenance, provenance["names_own_files"]).check(open_repo(target), target)


def publish(folder: Path, target: Target) -> None:
    """Upload the finished model."""
    try:
        push(folder, target.repo_id, private=target.private, revision=target.revision, token=target.token)
    except UserError as error:
        raise UserError(f"{error} The model is whole in {folder}; `reprlearn push` uploads it.") from error
