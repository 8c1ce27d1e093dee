"""The output folder. Only the files that a run writes itself are ever replaced or deleted."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import yaml
from transformers import PreTrainedModel, PreTrainedTokenizerBase, TrainerCallback, TrainerState, TrainingArguments

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.model_card import build_card
from hf_reprlearn.training.recipe import Recipe
from hf_reprlearn.training.results import portable

_CHECKPOINT = re.compile(r"checkpoint-\d+")


def check_output_dir(recipe: Recipe) -> None:
    """Refuse a folder that cannot be written, or that holds something, unless the run may overwrite or resumes."""
    folder, resume = recipe.output_dir, recipe.training.get("resume_from_checkpoint")
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UserError(f"--output_dir {folder} cannot be written: {existing} is a file or is read-only.")
    if resume is True and not checkpoints(folder):
        raise UserError(f"--output_dir {folder} has no checkpoint to resume from. Leave out --resume_from_checkpoint.")
    if isinstance(resume, str) and not Path(resume, "trainer_state.json").is_file():
        raise UserError(f"--resume_from_checkpoint {resume} is not a checkpoint. Name a checkpoint-N folder, or true.")
    if folder.exists() and any(folder.iterdir()) and not (resume or recipe.run.overwrite):
        way_on = " --resume_from_checkpoint true to go on, or" if checkpoints(folder) else ""
        raise UserError(
            f"--output_dir {folder} is not empty. Name another folder, or pass{way_on} --overwrite to replace the "
            "model in it."
        )


def checkpoints(folder: Path) -> list[Path]:
    return [path for path in folder.glob("checkpoint-*") if _CHECKPOINT.fullmatch(path.name) and path.is_dir()]


def remove_checkpoints(folder: Path) -> None:
    for path in checkpoints(folder):
        shutil.rmtree(path)


class RemoveEarlierCheckpoints(TrainerCallback):
    """Clears another run's checkpoints once training really starts, so that they cannot pass for this run's."""

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        if args.should_save and state.global_step == 0:
            remove_checkpoints(Path(args.output_dir))


def save_model(recipe: Recipe, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
    """Write the model, its tokenizer and the recipe that made them, and drop the record of any earlier model."""
    folder = recipe.output_dir
    for name in ("results.json", "README.md"):
        (folder / name).unlink(missing_ok=True)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    resolved = yaml.safe_dump(portable(recipe.resolved(model.config)), sort_keys=False, allow_unicode=True)
    (folder / "recipe.yaml").write_text(resolved, encoding="utf-8")


def save_results(recipe: Recipe, model: PreTrainedModel, results: dict[str, Any]) -> None:
    """Write `results.json` and the model card."""
    text = json.dumps(results, indent=2, ensure_ascii=False)
    (recipe.output_dir / "results.json").write_text(f"{text}\n", encoding="utf-8")
    build_card(model.config, results).save(recipe.output_dir / "README.md")
