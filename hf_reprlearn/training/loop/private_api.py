"""Every use that training makes of a private name of transformers. Check these first after an upgrade.

`Trainer` has no public way to change how a checkpoint is written or loaded, so most of this is about checkpoints.
"""

import json
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import nn
from transformers import Seq2SeqTrainer, Trainer, TrainerState, TrainingArguments

from hf_reprlearn.data.seen import SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.folders import DRAFT, drafting, writing
from hf_reprlearn.tasks.training_setup import FromLogits, TrainingSetup
from hf_reprlearn.training.loop.moving_average import MovingAverage
from hf_reprlearn.training.loop.row_updates import RowUpdates, clip_sparse_gradients
from hf_reprlearn.training.output.checkpoints import (
    AFTER_FAILED_SAVE,
    RUN_RECORD,
    STATE,
    checkpoints,
    last_whole,
    move_into_place,
    remove_checkpoints,
    remove_set_aside,
    set_aside,
)


def use_one_gpu(arguments: TrainingArguments) -> None:
    """Keep `Trainer` from wrapping the model in `DataParallel`."""
    arguments._n_gpu = 1


def trial_folder(trainer: Trainer, trial: Any) -> Path:
    """Return the stock folder of one trial of a hyperparameter search."""
    return Path(Trainer._get_output_dir(trainer, trial))


class CheckpointingTrainer(Seq2SeqTrainer):
    """A trainer whose checkpoints appear whole or not at all, and from which a run resumes exactly.

    Args:
        setup: The task's part of the run.
        identity: What `identify_run` returns. It is saved in each checkpoint, and compared on a resume.
        seen: The examples that the model will have learnt. They are recorded wherever it is saved.
        average: The moving average of the weights, if there is one.

    Attributes:
        head_fit: What the setup's `fit_head` last returned.
    """

    def __init__(
        self,
        *,
        setup: TrainingSetup,
        identity: dict[str, Any],
        seen: SeenExamples,
        average: MovingAverage | None,
        **kwargs: Any,
    ) -> None:
        self.setup = setup
        self.identity = identity
        self.seen = seen
        self.average = average
        self.row_updates = RowUpdates()
        super().__init__(**kwargs)
        if self.args.device.type == "cpu":  # with several processes it is "cpu:0", to which `torch.load` cannot map
            self.args._setup_devices = torch.device("cpu")
        self.folder = Path(self.args.output_dir)
        self.started = time.perf_counter()
        self.earlier_checkpoints: list[Path] = []  # those of the run that this one overwrites
        self.known_checkpoints = set(checkpoints(self.folder))  # any others were written by another run meanwhile
        self.is_drafting = False
        self.being_loaded: str | None = None  # the checkpoint whose weights were last read
        self.head_fit: dict[str, Any] | None = None
        self.head_fitted_at: int | None = None

    @property
    def train_seconds(self) -> float:
        """The time since training began, including the time before a resume."""
        return time.perf_counter() - self.started

    @property
    def generation_options(self) -> dict[str, Any]:
        """The arguments of `generate` that the current `evaluate` or `predict` was called with."""
        return self._gen_kwargs

    def _get_eval_sampler(self, eval_dataset: Any) -> Any:
        validation = self.setup.validation
        has_lengths = self.args.length_column_name in getattr(validation and validation.examples, "column_names", ())
        if isinstance(validation, FromLogits) and (validation.keeps_order or not has_lengths):
            return None
        return super()._get_eval_sampler(eval_dataset)

    def _clip_grad_norm(self, model: nn.Module) -> Any:
        if self.row_updates.tables:
            return clip_sparse_gradients(model.parameters(), self.args.max_grad_norm)
        return super()._clip_grad_norm(model)

    def _get_grad_norm(self, model: nn.Module, grad_norm: Any = None) -> Any:
        if self.row_updates.tables and grad_norm is None:
            return clip_sparse_gradients(model.parameters(), float("inf"))
        return super()._get_grad_norm(model, grad_norm)

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        """Break a tie between scores, which a small validation split often gives, by the lower loss."""
        state, name = self.state, f"eval_{self.args.metric_for_best_model}"
        if super()._determine_best_metric(metrics, trial):
            return True
        best = [log for log in state.log_history if log["step"] == state.best_global_step and "eval_loss" in log]
        if better := bool(best) and metrics[name] == state.best_metric and metrics["eval_loss"] < best[0]["eval_loss"]:
            state.best_global_step = state.global_step
        return better

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save as the stock method does. In the run's own folder, atomically replace the earlier model."""
        if not self.args.should_save:
            super().save_model(output_dir, _internal_call)
            return
        is_own = (folder := Path(output_dir or self.folder)).resolve() == self.folder.resolve()
        with writing(folder, last="config.json") if is_own else nullcontext(folder) as target:
            super().save_model(str(target), _internal_call)
            self.seen.save(target)
        if is_own:
            remove_set_aside(folder)

    def complete_model(self) -> None:
        """Make the model what is scored and saved at this step: the moving average, and with its head fitted."""
        if self.average:
            self.average.put_in_place()
        if self.setup.fit_head and self.head_fitted_at != self.state.global_step:
            self.head_fit, self.head_fitted_at = self.setup.fit_head(), self.state.global_step

    def save_checkpoint(self) -> None:
        """Save a checkpoint of the current step."""
        self._save_checkpoint(self.model_wrapped, None)

    def set_earlier_aside(self) -> None:
        """Move the checkpoints of the run that is being overwritten out of the way."""
        set_aside(self.folder, self.earlier_checkpoints)
        self.earlier_checkpoints = []

    def require_finite_weights(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.model.parameters()):
            raise self.divergence_error(f"Some weights are NaN or infinite after step {self.state.global_step}")

    def divergence_error(self, what: str) -> UserError:
        advice = "Start a new run with a lower --learning_rate, or without --fp16."
        if (checkpoint := last_whole(self.folder)) and not self.earlier_checkpoints:
            advice += (
                f" The last checkpoint with finite weights is {checkpoint}. To start from it, give it as "
                "--model_name_or_path, with a new --output_dir."
            )
        return UserError(f"{what}, so training has stopped. {advice}")

    def load_if_finished(self, checkpoint: Path) -> bool:
        """If a checkpoint is of a run's last step, load the run's result. The stock loop would take one more step."""
        state = TrainerState.load_from_json(str(checkpoint / STATE))
        max_steps = self.set_initial_training_values(self.args, self.get_train_dataloader())[-1]
        stopped = state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]
        if state.global_step < max_steps and not (stopped and state.max_steps == max_steps):
            return False
        self.state = state
        self._load_from_checkpoint(str(checkpoint))
        self._point_to_best(checkpoint.parent)
        if self.args.load_best_model_at_end and state.best_model_checkpoint is not None:
            self._load_best_model()
        return True

    def _load_from_checkpoint(self, resume_from_checkpoint: str, *args: Any, **kwargs: Any) -> None:
        self.being_loaded = resume_from_checkpoint
        super()._load_from_checkpoint(resume_from_checkpoint, *args, **kwargs)
        self.setup.batching.load(self, Path(resume_from_checkpoint))

    def _load_best_model(self) -> None:
        self.being_loaded = self.state.best_model_checkpoint
        super()._load_best_model()

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """Load the weights that `Trainer` has passed over, and do not report tied ones, which a checkpoint holds once.

        A Hub model is saved under the names that it came with, such as the `LayerNorm.gamma` of the first BERT.
        `from_pretrained` translates those, and `Trainer` does not.
        """
        missing = [key for key in load_result.missing_keys if key not in self.model.all_tied_weights_keys]
        if missing and load_result.unexpected_keys:
            saved, found = type(self.model).from_pretrained(self.being_loaded, output_loading_info=True)
            weights, absent = saved.state_dict(), found["missing_keys"]
            self.model.load_state_dict({key: weights[key] for key in missing if key not in absent}, strict=False)
            missing, load_result = list(absent), load_result._replace(unexpected_keys=list(found["unexpected_keys"]))
        super()._issue_warnings_after_load(load_result._replace(missing_keys=missing))

    def _point_to_best(self, folder: Path) -> None:
        """Update the path of the best checkpoint, which may have been a draft, or have been moved since."""
        best = folder / f"checkpoint-{self.state.best_global_step}"
        if self.state.best_global_step == self.state.global_step or best.is_dir():
            self.state.best_model_checkpoint = str(best)

    def _get_output_dir(self, trial: Any) -> str:
        return str(self.folder / DRAFT if self.is_drafting else self.folder)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        self.require_finite_weights()
        self.complete_model()
        self.is_drafting = True
        try:
            if self.args.should_save:
                self._write_checkpoint(model)
            else:
                super()._save_checkpoint(model, None)  # writes nothing, but takes part in the exchanges
                self._point_to_best(self.folder)
        finally:
            self.is_drafting = False
        self.accelerator.wait_for_everyone()

    def _write_checkpoint(self, model: nn.Module) -> None:
        target = self.folder / f"checkpoint-{self.state.global_step}"
        with drafting(self.folder, AFTER_FAILED_SAVE) as draft:
            super()._save_checkpoint(model, None)
            self._point_to_best(self.folder)
            self.state.save_to_json(str(draft / target.name / STATE))
            if self.average:
                self.average.save_trained(draft / target.name)
            record = json.dumps({"run": self.identity, "seconds": self.train_seconds}, indent=2)
            (draft / target.name / RUN_RECORD).write_text(record, encoding="utf-8")
            self.set_earlier_aside()
            move_into_place(draft / target.name, target)
        self.known_checkpoints.add(target)
        if (limit := self.args.save_total_limit or 0) > 0:
            remove_checkpoints(self.folder, limit, needed=[target, Path(self.state.best_model_checkpoint or target)])

    def _save_rng_state(self, output_dir: str) -> None:
        """Send every process's random state to the first, which alone writes."""
        with tempfile.TemporaryDirectory() as folder:
            super()._save_rng_state(folder)
            files = gather_object([(path.name, path.read_bytes()) for path in Path(folder).iterdir()])
        for name, content in files if self.args.should_save else ():
            Path(output_dir, name).write_bytes(content)
        self.setup.batching.save(self, Path(output_dir))
