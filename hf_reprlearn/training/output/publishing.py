"""Publishing from a run: the checks and the upload of `--push_to_hub`, and `push_to_hub` of the trainer."""

import tempfile
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from transformers import Trainer, TrainingArguments
from transformers.modelcard import TrainingSummary

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.metadata import as_list, require_language, require_license
from hf_reprlearn.hub.provenance import Exposure, describe_provenance
from hf_reprlearn.hub.publish import ModelUpload, push
from hf_reprlearn.hub.repos import Target, open_repo, visibility
from hf_reprlearn.storage.contents import CARD
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe.plan import Recipe


class PublishingTrainer(Trainer):
    """A `Trainer` whose `push_to_hub` keeps the rules of `push`, and sends nothing but the model."""

    _recipe: Recipe | None = None
    _provenance: dict[str, Any] | None = None

    def note_origin(self, recipe: Recipe, splits: Splits) -> None:
        """Learn where the vocabulary came from, and which options of the Hub the recipe gives."""
        self._recipe = recipe
        self._provenance = describe_provenance(recipe.values, splits.description, self.processing_class)

    @property
    def exposure(self) -> Exposure:
        """What the finished run's folder would show of the user's data."""
        names_files = bool(self._provenance and self._provenance["names_own_files"])
        return Exposure(self.processing_class, self._provenance, names_files)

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
        arguments, recipe = self.args, self._recipe
        if private is None:
            private = visibility(arguments.hub_private_repo, bool(recipe and recipe.run.public), "--hub_private_repo")
        target = Target(
            repo_id=self.hub_model_id or arguments.hub_model_id or Path(arguments.output_dir).resolve().name,
            private=private,
            revision=revision or arguments.hub_revision,
            token=token or arguments.hub_token or (recipe.token if recipe else None),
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
        run = self._recipe and self._recipe.run
        license = of_card.get("license") or (run and run.license)
        languages = as_list(of_card.get("language") or (run and run.language) or None)
        of_card = {"model_name": target.repo_id.rpartition("/")[2]} | of_card
        of_card["tags"] = list(dict.fromkeys(as_list(of_card.get("tags")) + as_list(self.model.model_tags)))
        of_card["language"] = list(map(require_language, languages)) or None
        of_card["license"] = require_license(license) if license else None
        (folder / CARD).write_text(TrainingSummary.from_trainer(self, **of_card).to_model_card(), encoding="utf-8")
        upload, repo = ModelUpload(folder), open_repo(target)
        Exposure(self.processing_class, self._provenance).check(repo, target, "Pass private=False")
        self.hub_model_id: str | None = repo.id
        return upload.send(repo, message)


def check_publishing(recipe: Recipe) -> None:
    """Make the checks that need neither the data nor a connection. A dry run needs no token."""
    if _publishes(recipe):
        target = _target(recipe)
        if not recipe.run.dry_run:
            on_first(target.require_token)


def open_target_repo(recipe: Recipe, trainer: PublishingTrainer) -> None:
    """Before the first training step, create the repo, and check that the token and the model may go there."""
    if _publishes(recipe):
        target = _target(recipe)
        on_first(lambda: trainer.exposure.check(open_repo(target), target))


def publish(recipe: Recipe, arguments: TrainingArguments) -> None:
    """Upload the finished model."""
    if _publishes(recipe):
        on_first(lambda: _upload(recipe, arguments))


def _publishes(recipe: Recipe) -> bool:
    return recipe.training.get("push_to_hub", False)


def _target(recipe: Recipe) -> Target:
    return Target(
        repo_id=recipe.training.get("hub_model_id") or recipe.output_dir.resolve().name,
        private=visibility(recipe.training.get("hub_private_repo"), recipe.run.public, "--hub_private_repo"),
        token=recipe.token,
    )


def _upload(recipe: Recipe, arguments: TrainingArguments) -> None:
    target = _target(recipe)
    try:
        push(
            recipe.output_dir,
            target.repo_id,
            private=target.private,
            revision=arguments.hub_revision,
            token=target.token,
        )
    except UserError as error:
        raise UserError(f"{error} The model is whole in {recipe.output_dir}; `reprlearn push` uploads it.") from error
