"""Starting a run from a static model, which is first distilled from the encoder that the recipe names."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.loading import Loaded
from hf_reprlearn.tasks.pipeline_loading import pipelines_with
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)


def check_static(recipe: Recipe) -> None:
    """Refuse `static` if there is nothing to distil, or if the task has no head for such a model."""
    if not recipe.model.static:
        return
    if recipe.model.model_name_or_path is None:
        raise UserError("--static distils a sentence encoder. Name one with --model_name_or_path.")
    if recipe.task.model_class(_conversion_class().config_class.models) is None:
        raise UserError(
            f"A static model takes no head for {recipe.task.name}, so leave --static out. To start an encoder from "
            "one, make it with `reprlearn convert --static`, and name it with --word_vectors."
        )


@contextmanager
def with_static_start(recipe: Recipe) -> Iterator[Recipe]:
    """Yield the recipe, which with `static` names a temporary static model in place of its encoder."""
    if not recipe.model.static or getattr(recipe.saved_config, "distilled_from", None):
        yield recipe
        return
    source = str(recipe.model.model_name_or_path)
    changed = max((path.stat().st_mtime_ns for path in Path(source).glob("[!.]*")), default=0)
    distilled = _distilled(source, changed, **recipe.model_options)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # Windows keeps weights that are in use
        distilled.model.save_pretrained(folder := Path(scratch, f"static-{Path(source).name}"))
        distilled.tokenizer.save_pretrained(folder)
        yield replace(recipe, model=replace(recipe.model, model_name_or_path=str(folder), model_revision=None))


@lru_cache(maxsize=1)
def _distilled(source: str, changed: int, **hub_options: Any) -> Loaded:
    """Distil once for all folds and seeds, unless the source's folder has `changed`. The run's draws are left alone."""
    logger.info("Distilling %s into a static model.", source)
    with torch.random.fork_rng(devices=[]):
        return _conversion_class()()(source, **hub_options)[1]


def _conversion_class() -> Any:
    """Return what `convert --static` runs."""
    classes = (pipeline.conversion_class for _, pipeline in pipelines_with("conversion_class"))
    return next(each for each in classes if getattr(each, "chosen_by", None) == "static")
