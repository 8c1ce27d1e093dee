"""Taking a recipe's `min_steps` on little data, where an epoch is a step or two."""

import logging
import math
from dataclasses import replace
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_reprlearn.tasks.training_setup import TrainingSetup
from hf_reprlearn.training.loop.batches import step_options
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)

_MOST_CHECKPOINTS, _MOST_TO_CHOOSE_FROM = 10, 50


def lengthen_short_run(arguments: TrainingArguments, recipe: Recipe, setup: TrainingSetup) -> TrainingSetup:
    """Add epochs if the recipe's would take fewer than `min_steps` steps. Of very many, only some are evaluated."""
    if (min_steps := recipe.run.min_steps) is None or arguments.max_steps > 0:
        return setup
    options, examples = step_options(recipe, arguments), setup.data_size or len(setup.examples)
    steps = len(setup.batching.steps(setup.examples, options) or ()) or math.ceil(examples / options.size)
    if (epochs := math.ceil(min_steps / steps)) <= arguments.num_train_epochs:
        return setup
    logger.info("With only %d examples, training takes %d epochs. --num_train_epochs sets them.", examples, epochs)
    arguments.num_train_epochs = epochs
    if "epoch" in (recipe.training.get(f"{kind}_strategy") for kind in ("eval", "save", "logging")):
        return setup
    most = _MOST_TO_CHOOSE_FROM if arguments.load_best_model_at_end else _MOST_CHECKPOINTS
    return replace(setup, callbacks=[*setup.callbacks, EveryFewEpochs(math.ceil(epochs / most))])


class EveryFewEpochs(TrainerCallback):
    """Does what is due at the end of an epoch only after each so many `epochs`, and after the last."""

    def __init__(self, epochs: int) -> None:
        self.epochs = epochs

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kw: Any) -> None:
        epoch = round(state.epoch or 0)
        if epoch % self.epochs and epoch < args.num_train_epochs and not control.should_training_stop:
            control.should_evaluate = control.should_save = control.should_log = False
