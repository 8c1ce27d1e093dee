"""The output folder of a run: what it may hold at the start, and what is written to it at the end."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.seen import SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.model_card import build_card
from hf_reprlearn.hub.provenance import MODEL_KEYS
from hf_reprlearn.storage.contents import CARD, HISTORY, RECIPE, RESULTS, RUN_RECORDS, model_files, own_files
from hf_reprlearn.storage.folders import (
    check_not_in_the_way,
    check_not_source,
    check_writable,
    entries,
    locked,
    writing,
)
from hf_reprlearn.training.output.checkpoints import AFTER_FAILED_SAVE, checkpoints, is_ours, set_aside_folders
from hf_reprlearn.training.output.results import portable
from hf_reprlearn.training.processes import on_first
from hf_reprlearn.training.recipe.plan import Recipe

_TENSORBOARD = "runs"  # where each run adds a folder of its own


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Lock an output folder for all the processes of a run. The first holds the lock, since it alone writes."""
    with ExitStack() as lock:
        on_first(lambda: lock.enter_context(locked(folder)))
        yield


def check_output_dir(recipe: Recipe) -> None:
    """Refuse a folder where the run would replace an input, a user's file, or without `overwrite` another run."""
    folder, resume = recipe.output_dir, recipe.training.get("resume_from_checkpoint")
    check_writable(folder)
    saved = checkpoints(folder)
    replaced = [*(folder / name for name in own_files(folder)), *saved, *set_aside_folders(folder)]
    for key in filter(recipe.values.get, (*MODEL_KEYS, "teacher")):
        check_not_source(folder, f"--{key}", recipe.values[key], replaced)
    is_unfinished = bool(saved) or (RECIPE in own_files(folder) and not (folder / RESULTS).exists())
    goes_on = is_unfinished and resumes_in(folder, resume)
    if entries(folder) - {_TENSORBOARD} and not recipe.run.overwrite and not goes_on:
        way_on = " --resume_from_checkpoint true to go on, or" if is_unfinished else ""
        lacks = ", and has no checkpoint" if resume and not is_unfinished else ""
        raise UserError(
            f"--output_dir {folder} is not empty{lacks}. Name another folder, or pass{way_on} --overwrite to replace "
            "the model in it."
        )
    theirs = [] if goes_on else [path.name for path in saved if not is_ours(path)]
    check_not_in_the_way(folder, [*model_files(folder), *RUN_RECORDS, *theirs])


def resumes_in(folder: Path, resume: bool | str | Path | None) -> bool:
    """Whether this value of `resume_from_checkpoint` goes on with the run in `folder`, and not with one elsewhere."""
    return (
        Path(resume).absolute().parent.resolve() == folder.resolve() if isinstance(resume, str | Path) else bool(resume)
    )


def has_begun(folder: Path) -> bool:
    """Whether a folder holds a run, interrupted or finished."""
    return bool(checkpoints(folder)) or (folder / RESULTS).is_file() or RECIPE in own_files(folder)


def finished_results(recipe: Recipe) -> dict[str, Any] | None:
    """Return the results of the run that is to be resumed, if it has ended and has no checkpoint to go on from."""
    folder = recipe.output_dir
    if recipe.training.get("resume_from_checkpoint") is not True or recipe.run.overwrite:
        return None
    if RESULTS not in own_files(folder) or any(map(is_ours, checkpoints(folder))):
        return None
    return json.loads((folder / RESULTS).read_bytes())


def replace_model(
    folder: Path,
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase | None,
    seen: SeenExamples | None = None,
    recipe: Recipe | None = None,
    card: str | None = None,
) -> None:
    """Write a model and its tokenizer, with what is known of its training, in place of any earlier model.

    A `card` is left out if the folder has a README of the user's own.
    """
    with writing(folder, last="config.json", advice=AFTER_FAILED_SAVE if recipe else "") as draft:
        model.save_pretrained(draft)
        if tokenizer is not None:
            tokenizer.save_pretrained(draft)
        if seen is not None:
            seen.save(draft)
        if card is not None and (CARD in own_files(folder) or not (folder / CARD).exists()):
            (draft / CARD).write_text(card, encoding="utf-8")
        if recipe is not None:
            resolved = yaml.safe_dump(portable(recipe.resolved(model.config)), sort_keys=False, allow_unicode=True)
            (draft / RECIPE).write_text(resolved, encoding="utf-8")


def save_results(recipe: Recipe, model: PreTrainedModel, results: dict[str, Any], logs: list[dict[str, Any]]) -> None:
    """Write the model card, what training logged, and `results.json`, which marks the run as finished."""
    folder = recipe.output_dir
    with writing(folder, last=RESULTS, keep=own_files(folder), advice=AFTER_FAILED_SAVE) as draft:
        (draft / HISTORY).write_text(f"{json.dumps({'log_history': logs})}\n", encoding="utf-8")
        (draft / RESULTS).write_text(f"{json.dumps(results, indent=2, ensure_ascii=False)}\n", encoding="utf-8")
        build_card(model.config, results, recipe.run.license, recipe.run.language).save(draft / CARD)
