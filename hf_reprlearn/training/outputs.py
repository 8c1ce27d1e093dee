"""The output folder. Only the files that a run writes itself are ever replaced or deleted."""

import json
import os
from pathlib import Path
from typing import Any

import yaml
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.model_card import build_card
from hf_reprlearn.modeling.sentence_modules import MODULES, POOLING
from hf_reprlearn.training.checkpoints import DRAFT, checkpoints, drafting, move_into_place
from hf_reprlearn.training.recipe import Recipe
from hf_reprlearn.training.results import portable

RESULTS, HISTORY = "results.json", "history.json"

_TENSORBOARD = "runs"  # where each run adds a folder of its own


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UserError(f"--output_dir {folder} cannot be written: {existing} is a file or is read-only.")


def check_output_dir(recipe: Recipe) -> None:
    """Refuse a folder that cannot be written, or that holds something, unless the run may overwrite or resumes."""
    folder, resume = recipe.output_dir, recipe.training.get("resume_from_checkpoint")
    check_writable(folder)
    if (teacher := recipe.values.get("teacher")) and Path(teacher).expanduser().resolve() == folder.resolve():
        raise UserError(f"--output_dir {folder} is the teacher's own folder. Name another.")
    names = {path.name for path in folder.glob("*")}
    unfinished = (
        bool(checkpoints(folder))
        or DRAFT in names
        or ({"recipe.yaml", "model.safetensors"} <= names and RESULTS not in names)
    )
    if names - {DRAFT, _TENSORBOARD} and not recipe.run.overwrite and not (resume and unfinished):
        way_on = " --resume_from_checkpoint true to go on, or" if unfinished else ""
        raise UserError(
            f"--output_dir {folder} is not empty{', and has no checkpoint' if resume else ''}. Name another folder, or "
            f"pass{way_on} --overwrite to replace the model in it."
        )


def has_begun(folder: Path) -> bool:
    """Whether a folder holds a run to go on with, or a finished one."""
    return bool(checkpoints(folder)) or (folder / RESULTS).is_file()


def finished_results(recipe: Recipe) -> dict[str, Any] | None:
    """Return the results of the run that is to be resumed, if it has ended and has no checkpoint to go on from."""
    path = recipe.output_dir / RESULTS
    if recipe.training.get("resume_from_checkpoint") is not True or recipe.run.overwrite or not path.is_file():
        return None
    return None if checkpoints(recipe.output_dir) else json.loads(path.read_bytes())


def replace_model(
    folder: Path, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None, recipe: Recipe | None
) -> None:
    """Write the model, its tokenizer and any recipe that made them, and drop the record of any earlier model."""
    with drafting(folder, resumable=recipe is not None) as draft:
        model.save_pretrained(draft)
        if tokenizer is not None:
            tokenizer.save_pretrained(draft)
        if recipe is not None:
            resolved = yaml.safe_dump(portable(recipe.resolved(model.config)), sort_keys=False, allow_unicode=True)
            (draft / "recipe.yaml").write_text(resolved, encoding="utf-8")
        records = ["README.md", RESULTS, HISTORY, "recipe.yaml"] if (folder / RESULTS).is_file() else []
        for name in ("config.json", MODULES, POOLING, *records):  # with no config, a mix of two models cannot be loaded
            (folder / name).unlink(missing_ok=True)
        move_into_place(draft, folder, last="config.json")


def save_results(recipe: Recipe, model: PreTrainedModel, results: dict[str, Any], logs: list[dict[str, Any]]) -> None:
    """Write the model card, what training logged, and `results.json`, which marks the run as finished."""
    with drafting(recipe.output_dir) as draft:
        (draft / HISTORY).write_text(f"{json.dumps({'log_history': logs})}\n", encoding="utf-8")
        (draft / RESULTS).write_text(f"{json.dumps(results, indent=2, ensure_ascii=False)}\n", encoding="utf-8")
        build_card(model.config, results, recipe.run.license, recipe.run.language).save(draft / "README.md")
        move_into_place(draft, recipe.output_dir, last=RESULTS)
