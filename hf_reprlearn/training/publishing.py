"""What `--push_to_hub` adds to a run: checks before training, and the upload after it."""

from transformers import Trainer, TrainingArguments

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.publish import check_repo_id, open_repo, push, require_token
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe import Recipe


def check_publishing(recipe: Recipe) -> None:
    """Make the checks that need neither the data nor a connection."""
    if _publishes(recipe) and not recipe.run.dry_run:
        check_repo_id(_repo_id(recipe))
        on_first(lambda: require_token(recipe.token))


def open_target_repo(recipe: Recipe, trainer: Trainer) -> None:
    """Create the repo and check the token's write access, before the first training step."""
    if _publishes(recipe):
        on_first(lambda: open_repo(_repo_id(recipe), trainer.args.hub_private_repo, recipe.token))


def publish(recipe: Recipe, arguments: TrainingArguments) -> None:
    """Upload the finished model."""
    if _publishes(recipe):
        on_first(lambda: _upload(recipe, arguments))


def _publishes(recipe: Recipe) -> bool:
    return recipe.training.get("push_to_hub", False)


def _repo_id(recipe: Recipe) -> str:
    return recipe.training.get("hub_model_id") or recipe.output_dir.resolve().name


def _upload(recipe: Recipe, arguments: TrainingArguments) -> None:
    options = {"private": arguments.hub_private_repo, "revision": arguments.hub_revision, "token": recipe.token}
    try:
        push(recipe.output_dir, _repo_id(recipe), **options)
    except UserError as error:
        raise UserError(f"{error} The model is whole in {recipe.output_dir}; `reprlearn push` uploads it.") from error
