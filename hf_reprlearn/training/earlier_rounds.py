"""What a run knows about the earlier rounds of its model's training, and what it adds to that record."""

import logging

from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.sources import Splits
from hf_reprlearn.tasks.loading import load_config
from hf_reprlearn.tasks.registry import task_name
from hf_reprlearn.training.recipe import Recipe

logger = logging.getLogger(__name__)


def seen_before(recipe: Recipe) -> SeenExamples:
    """Return what the starting model has learnt. One for the same task that has no record may have learnt anything."""
    if (source := recipe.model.model_name_or_path) is None:
        return NOTHING_SEEN
    if (recorded := SeenExamples.load(source)) is not None:
        return recorded
    return SeenExamples(is_complete=task_name(load_config(source, **recipe.model_options)) != recipe.task.name)


def seen_after(seen: SeenExamples, splits: Splits) -> SeenExamples:
    """Add a run's examples to the record. Data that is never held out, such as running text, needs none."""
    parts = [part for part in _parts(splits) if "held_out" in part.description.get("validation", {})]
    held_out = [part.validation for part in parts if part.description["validation"]["held_out"]]
    return seen.after([part.train for part in parts], held_out)


def note_unknown_rounds(seen: SeenExamples, splits: Splits, source: str | None) -> None:
    """Say in the splits' description, and so in the card, that held-out examples may have been learnt before."""
    records = [part.description.get("validation", {}) for part in (splits, *_parts(splits))]
    held_out = [record for record in records if record.get("held_out")]
    if held_out and not seen.is_complete:
        for record in held_out:
            record["may_be_learnt"] = True
        logger.warning(
            "%s has no record of all its training examples. If it has learnt some that are now held out, their score "
            "is too high. Give a --validation_file that no run trains on.",
            source,
        )


def _parts(splits: Splits) -> list[Splits]:
    return list(getattr(splits, "parts", {}).values()) or [splits]
