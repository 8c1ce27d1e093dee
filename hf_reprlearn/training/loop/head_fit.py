"""When a head is fitted to convergence, in place of steps or after them."""

import logging
from dataclasses import replace
from typing import Any

from hf_reprlearn.tasks.linear_head import is_frozen
from hf_reprlearn.tasks.training_setup import TrainingSetup
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)

_SLOWEST_HEAD_RATE = 2e-4


def decide_head_fit(setup: TrainingSetup, recipe: Recipe, model: Any, has_new_head: bool) -> TrainingSetup:
    """Drop the fit of a head on a frozen encoder if steps are asked for, or if it would forget what the head knows."""
    if not recipe.run.freeze_encoder:
        return setup
    if setup.fit_head and recipe.run.fit_head and has_new_head:
        return setup
    if 0 < (rate := recipe.run.head_learning_rate or recipe.training.get("learning_rate", 0)) < _SLOWEST_HEAD_RATE:
        logger.warning("A head alone learns slowly at a rate of %g. Try --head_learning_rate 1e-3.", rate)
    return replace(setup, fit_head=None)


def takes_steps(setup: TrainingSetup, model: Any) -> bool:
    """Whether the run has anything to do but fit the head."""
    return setup.fit_head is None or not is_frozen(model)
