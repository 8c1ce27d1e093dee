"""Going on with an interrupted run, and making sure that it is the same run."""

import hashlib
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from transformers import PreTrainedConfig, PreTrainedTokenizerBase, TrainingArguments

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import field_types
from hf_reprlearn.storage.contents import RECIPE, json_object, own_files
from hf_reprlearn.training.loop.batches import step_options
from hf_reprlearn.training.output.checkpoints import RUN_RECORD, STATE, checkpoints, is_whole, last_whole
from hf_reprlearn.training.output.results import portable
from hf_reprlearn.training.recipe.plan import ONE_RUN_ONLY, Recipe

logger = logging.getLogger(__name__)

_DIGEST = "the checksum of the training data"

# Prefixes of the keys that may change on a resume. The data is compared by its checksum, and batches by their total.
_MAY_CHANGE = (
    *ONE_RUN_ONLY,
    *("num_train_epochs", "max_steps", "early_stopping_patience", "keep_checkpoints", "license", "language"),
    *("save_", "eval_", "log", "report_to", "run_name", "disable_tqdm", "dataloader_", "ddp_", "use_cpu"),
    *("num_threads", "min_steps", "max_tokens_per_batch", "feature_cache_", "list_repairs", "skip_bad_rows"),
    *("per_device_", "gradient_accumulation_steps", "data_dir", "train_file", "validation_file", "test_file"),
    *("train_labels_file", "validation_labels_file", "test_labels_file", "num_importance_samples", "num_gap_steps"),
    *("cross_validation", "fit_head", "caveat"),
)


def identify_run(
    recipe: Recipe,
    arguments: TrainingArguments,
    splits: Splits,
    config: PreTrainedConfig,
    tokenizer: PreTrainedTokenizerBase | None,
) -> dict[str, Any]:
    """Return what must not change while a run goes on, by the names that a message gives them."""
    tokens_and_ids = [] if tokenizer is None else sorted(tokenizer.get_vocab().items())
    vocabulary = hashlib.sha256(json.dumps(tokens_and_ids).encode()).hexdigest()
    size = "{sentences} sentences of {words} words" if recipe.task.reads_text else "{examples} examples"
    values = dict.fromkeys(
        field_types(TrainingArguments, type(recipe.run), type(recipe.model), type(recipe.task.arguments))
    )
    values |= recipe.resolved(config)  # what is left as None was not set
    settings = {f"--{key}": value for key, value in values.items() if not key.startswith(_MAY_CHANGE)}
    step = step_options(recipe, arguments)
    return portable(settings) | {
        "--seed": arguments.seed,
        "the examples in a step": f"{step.tokens} tokens" if step.tokens else step.size,
        "the training data": size.format(**splits.description["train"]),
        "the vocabulary": vocabulary[:12],
        _DIGEST: splits.digest,
    }


def find_checkpoint(folder: Path, wanted: bool | str | None) -> Path | None:
    """Return the checkpoint to go on from. A run that stopped before its first one starts again."""
    if isinstance(wanted, str):
        if not is_whole(Path(wanted)):
            raise UserError(
                f"--resume_from_checkpoint {wanted} is not a whole checkpoint. Name a checkpoint-N folder, or true."
            )
        return Path(wanted)
    checkpoint = last_whole(folder) if wanted else None
    if wanted and checkpoint is None:
        if checkpoints(folder):
            raise UserError(
                f"No checkpoint in {folder} is whole, or has its optimizer. To start again, pass --overwrite in place "
                "of --resume_from_checkpoint."
            )
        logger.warning("%s has no checkpoint, so training starts from the beginning.", folder)
    return checkpoint


def resumable(recipe: Recipe) -> list[Path]:
    """List the checkpoints that `resume_from_checkpoint` refers to, earliest first. They may be incomplete."""
    wanted = recipe.training.get("resume_from_checkpoint")
    return [Path(wanted)] if isinstance(wanted, str) else checkpoints(recipe.output_dir) if wanted else []


def with_original_defaults(recipe: Recipe) -> Recipe:
    """When resuming, take `grow`, `normalize_typography` and `restore_documents` from the checkpoint unless given.

    Early releases did none of these, and their records have no such keys. Nor have they `min_validation_examples`,
    which is also taken from the saved recipe of a finished run. Such a run keeps its length too, though its recipe may
    have gained `min_steps`, and those were then limited to 50 epochs. Its head is still trained by optimizer steps
    and not by `fit_head`, and without the `unit_vectors` that its recipe may have gained.
    """
    folders, folder = resumable(recipe), recipe.output_dir
    goes_on = recipe.training.get("resume_from_checkpoint") is True and not recipe.run.overwrite
    if goes_on and not folders and RECIPE in own_files(folder):
        saved = yaml.safe_load((folder / RECIPE).read_bytes())
        return _begun_with(recipe, "min_validation_examples", saved.get("min_validation_examples"))
    if not folders or not (folders[0] / RUN_RECORD).is_file():
        return recipe
    begun = json.loads((folders[0] / RUN_RECORD).read_bytes())["run"]
    if "grow" not in recipe.values:
        recipe = replace(recipe, run=replace(recipe.run, grow=begun.get("--grow", False)))
    if "--normalize_typography" not in begun:
        recipe = replace(recipe, model=replace(recipe.model, normalize_typography=False))
    if "--min_validation_examples" not in begun and recipe.run.min_steps and "min_steps" not in recipe.overrides:
        planned = json_object(folders[0] / STATE).get("max_steps") or recipe.run.min_steps
        recipe = replace(recipe, run=replace(recipe.run, min_steps=min(recipe.run.min_steps, planned)))
    if "--min_validation_examples" not in begun and "fit_head" not in recipe.values:
        recipe = replace(recipe, run=replace(recipe.run, fit_head=False))
    if "unit_vectors" in recipe.default_keys:
        before = {"unit_vectors": begun.get("--unit_vectors", False)}
        recipe = replace(recipe, values=recipe.values | before, config=recipe.config | before)
    recipe = _begun_with(recipe, "restore_documents", begun.get("--restore_documents", False))
    return _begun_with(recipe, "min_validation_examples", begun.get("--min_validation_examples"))


def with_original_digest(recipe: Recipe, splits: Splits) -> Splits:
    """When resuming, keep the checksum that an earlier release gave this same data."""
    folders = resumable(recipe)
    begun = json_object(folders[0] / RUN_RECORD).get("run", {}).get(_DIGEST) if folders else None
    is_former = begun not in (None, splits.digest) and begun in splits.former_digests
    return replace(splits, digest=str(begun)) if is_former else splits


def _begun_with(recipe: Recipe, key: str, value: Any) -> Recipe:
    """Set a key of the task, if it has that key and the recipe leaves it to its default."""
    if key in recipe.values or not hasattr((task := recipe.task).arguments, key):
        return recipe
    return replace(recipe, task=replace(task, arguments=replace(task.arguments, **{key: value})))


def seconds_so_far(checkpoint: Path, identity: dict[str, Any]) -> float:
    """Return the training time up to a checkpoint, having checked that it belongs to this run."""
    if not (checkpoint / RUN_RECORD).is_file():  # the stock Trainer saved it
        return 0.0
    record = json.loads((checkpoint / RUN_RECORD).read_bytes())
    if "--restore_documents" not in record["run"] and identity.get("--document_context") is False:
        record["run"].pop("--document_context", None)  # early records have it as true even if no document was marked
    for name, then in record["run"].items():
        if then != (now := identity.get(name)):
            raise UserError(
                f"{checkpoint} is from another run: {name} was {then!r}, and is now {now!r}. Restore that, or start "
                "again with --overwrite in place of --resume_from_checkpoint."
            )
    return record["seconds"]
