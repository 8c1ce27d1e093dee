"""The record of the examples that a model was trained on, over all its runs, so that none is later held out."""

import logging
from itertools import product

import numpy as np

from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples, fingerprints_of
from hf_reprlearn.data.splits import NO_VALIDATION, Splits
from hf_reprlearn.tasks.registry import task_name
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)

_HARMLESS_SHARE = 0.1  # benchmarks repeat some short sentences, such as datelines, across their splits


def seen_before(recipe: Recipe) -> SeenExamples:
    """Return the examples that the starting model and any teacher were trained on.

    If such a model is for the run's task and has no record, the result is marked as incomplete.
    """
    seen = NOTHING_SEEN
    if (source := recipe.model.model_name_or_path) is not None:
        is_for_task = task_name(recipe.saved_config) == recipe.task.name
        seen = SeenExamples.load(source) or SeenExamples(is_complete=not is_for_task)
    if teacher := recipe.values.get("teacher"):
        seen |= SeenExamples.load(teacher) or SeenExamples(is_complete=False)
    return seen


def record_round(before: SeenExamples, splits: Splits) -> SeenExamples:
    """Add a run's examples to the record. Note in the splits' description how many scored examples were trained on.

    Data that is never held out, such as running text, has no record.
    """
    parts = list(getattr(splits, "parts", {}).values()) or [splits]
    parts = [part for part in parts if _is_held_out(part) is not None or NO_VALIDATION in part.description]
    seen = before
    for part in parts:
        seen |= SeenExamples(learnt=fingerprints_of(part.train, part.columns))
    for part, name in product(parts, ("validation", "test")):
        if (examples := getattr(part, name)) is None:
            continue
        fingerprints = fingerprints_of(examples, part.columns)
        if name == "validation" and _is_held_out(part):
            seen |= SeenExamples(held_out=fingerprints)
        if count := int(np.isin(fingerprints, seen.learnt).sum()):
            part.description[name]["learnt"] = count
            if count > _HARMLESS_SHARE * len(examples):
                logger.warning("%d of the %d %s examples are also trained on.", count, len(examples), name)
    if not before.is_complete and any(map(_is_held_out, parts)):
        for part in (splits, *parts):
            if (record := part.description.get("validation", {})).get("held_out"):
                record["may_be_learnt"] = True
        logger.warning(
            "The model that this run starts or learns from has no full record of its training examples. If it has "
            "learnt some that are now held out, their score is too high. Give a --validation_file that it has not seen."
        )
    return seen


def _is_held_out(splits: Splits) -> bool | None:
    return splits.description.get("validation", {}).get("held_out")
