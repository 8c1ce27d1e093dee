"""The stock `hyperparameter_search`, over any key of a recipe."""

from collections.abc import Callable
from typing import Any

from transformers import Trainer
from transformers.trainer_utils import BestRun, TrainOutput

from hf_reprlearn.errors import UserError
from hf_reprlearn.training.loop.private_api import trial_folder
from hf_reprlearn.training.output.checkpoints import remove_checkpoints


class SearchingTrainer(Trainer):
    """Gives each trial a trainer of its own, since a key may change the model, the vocabulary or the batches.

    `rebuild` makes one from the recipe and some changes to it. A `model_init` of the caller's own is used instead.
    """

    rebuild: Callable[[dict[str, Any]], Any] | None = None
    searches = False
    model: Any
    model_wrapped: Any

    def hyperparameter_search(
        self,
        hp_space: Callable[[Any], dict[str, Any]] | None = None,
        compute_objective: Callable[[dict[str, float]], Any] | None = None,
        n_trials: int = 20,
        direction: str | list[str] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> BestRun | list[BestRun]:
        """By default the objective is the score that chooses a checkpoint, and its direction is that score's."""
        if compute_objective is None:
            if (name := self.args.metric_for_best_model) is None:
                raise UserError(
                    "This run has no validation score for a search to compare. If its task has one, give a "
                    "validation_file or a validation_fraction. Or else use `hf_reprlearn.train`."
                )
            compute_objective = lambda metrics: metrics[f"eval_{name}"]  # noqa: E731
            direction = direction or ("maximize" if self.args.greater_is_better else "minimize")
        held = self.model, self.model_wrapped, self.model_init  # Optuna's loop releases the model after each trial
        self.searches = self.model_init is None and self.rebuild is not None
        self.model_init: Any = self.model_init or self.rebuild
        try:
            given = hp_space, compute_objective, n_trials, direction or "minimize", *args
            return super().hyperparameter_search(*given, **kwargs)
        finally:
            self.model, self.model_wrapped, self.model_init = held
            self.searches = False

    def train_trial(self, trial: Any) -> TrainOutput:
        """Train one trial in `run-N` and save its best model there. The trial's objective is that model's score."""
        given = trial if isinstance(trial, dict) else self.hp_space(trial)  # only Optuna's trials are no dictionaries
        changes = {key: value for key, value in given.items() if key != "wandb"}
        folder = trial_folder(self, trial)
        own = self.model_init(changes | {"output_dir": folder, "overwrite": True, "resume_from_checkpoint": None})
        own.hp_search_backend, own.compute_objective = self.hp_search_backend, self.compute_objective
        own.hp_space, own.hp_name = lambda _: {}, self.hp_name
        for callback in self.callback_handler.callbacks:
            if type(callback) not in map(type, own.callback_handler.callbacks):  # the caller has added it
                own.add_callback(callback)
        output = own.train(trial=trial)
        self.objective = self.compute_objective(own.evaluate())
        own.save_model()
        if own.args.should_save:
            remove_checkpoints(folder)
        return output
