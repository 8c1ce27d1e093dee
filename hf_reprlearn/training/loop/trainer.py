"""The `Trainer` of recipes. Most of the private methods that it overrides are those of checkpoints."""

import json
import math
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import PreTrainedModel, Trainer, TrainerState, TrainingArguments
from transformers.trainer_utils import TrainOutput

from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.dense import fast_linear
from hf_reprlearn.storage.folders import DRAFT, drafting, writing
from hf_reprlearn.tasks.numeric.rows import NumericRows
from hf_reprlearn.tasks.word_vectors.token_rows import TokenRows
from hf_reprlearn.training.loop.averaging import average_last
from hf_reprlearn.training.loop.batches import training_loader
from hf_reprlearn.training.loop.heap import keeping_freed_memory
from hf_reprlearn.training.loop.loss_terms import LossTerms
from hf_reprlearn.training.loop.moving_average import MovingAverage
from hf_reprlearn.training.loop.parameters import parameter_groups, with_faster_output
from hf_reprlearn.training.loop.safeguards import SaveOnSignal, SaveWithEvaluations
from hf_reprlearn.training.loop.schedules import slanted_triangular, with_layer_rates
from hf_reprlearn.training.loop.search import SearchingTrainer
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
from hf_reprlearn.training.output.folder import holding, resumes_in
from hf_reprlearn.training.output.publishing import PublishingTrainer
from hf_reprlearn.training.output.resume import find_checkpoint, seconds_so_far
from hf_reprlearn.training.processes import highest, on_first


class RecipeTrainer(SearchingTrainer, PublishingTrainer):
    """A `Trainer` with a rate for the head, tight length buckets, atomic checkpoints and an exact resume.

    Args:
        head_learning_rate: The rate of everything above the encoder.
        layer_lr_decay: The rate of each layer of the encoder, as a share of that of the layer above.
        is_slanted: Whether the rate follows `slanted_triangular`, with its peak after the warm-up.
        label_spread: That of the labels in regression; see `label_scale`.
        ema_decay: That of a `MovingAverage` of the weights, if there is to be one.
        average_checkpoints: How many of the last are averaged at the end. `averaging` then says how that went.
        max_tokens_per_batch: The size of a device's batch, if that is not a number of examples.
        evaluates_in_order: Whether `compute_metrics` needs the data's order, which grouping by length would change.
        streaming: Whether to hold only a pool of the training data in memory.
        identity: What `identify_run` returns. A checkpoint that was saved with another is not resumed.
        seen: The examples that the model will have learnt. They are recorded wherever it is saved.
        own_step: Changes the weights for a batch in place of torch's gradients, as `KernelStep` does.
    """

    def __init__(
        self,
        *args: Any,
        head_learning_rate: float | None = None,
        layer_lr_decay: float | None = None,
        is_slanted: bool = False,
        label_spread: float = 1.0,
        ema_decay: float | None = None,
        average_checkpoints: int | None = None,
        max_tokens_per_batch: int | None = None,
        evaluates_in_order: bool = False,
        streaming: bool = False,
        identity: dict[str, Any] | None = None,
        seen: SeenExamples = NOTHING_SEEN,
        own_step: Callable[..., float] | None = None,
        **kwargs: Any,
    ) -> None:
        self.head_learning_rate = head_learning_rate
        self.layer_lr_decay = layer_lr_decay
        self.is_slanted = is_slanted
        self.label_spread = label_spread
        self.evaluates_in_order = evaluates_in_order
        self.average_checkpoints = average_checkpoints
        self.averaging: dict[str, Any] | None = None
        self.max_tokens_per_batch = max_tokens_per_batch
        self.streaming = streaming
        self.identity = identity or {}
        self.seen = seen
        self.own_step = own_step
        super().__init__(*args, **kwargs)
        self.folder = Path(self.args.output_dir)
        self.signals = SaveOnSignal(lambda: self._save_checkpoint(self.model_wrapped, None))
        self.add_callback(self.signals)
        self.add_callback(SaveWithEvaluations)
        self.average = MovingAverage(ema_decay) if ema_decay else None
        if self.average:
            self.add_callback(self.average)
        self.terms = LossTerms()
        self._started = time.perf_counter()
        self._drafting = False
        self._known_checkpoints = set(checkpoints(self.folder))  # any others are of a run that came in between
        self._earlier_checkpoints: list[Path] = []  # those of the run that this one overwrites

    @property
    def train_seconds(self) -> float:
        """The time since training began, that before a resume included."""
        return time.perf_counter() - self._started

    def get_optimizer_cls_and_kwargs(self, args: TrainingArguments, model: PreTrainedModel) -> tuple[Any, Any]:
        optimizer_class, options = Trainer.get_optimizer_cls_and_kwargs(args, model)
        groups = parameter_groups(self.model, self.head_learning_rate, args.weight_decay)
        if self.label_spread != 1:
            groups = with_faster_output(groups, self.model, args.learning_rate, self.label_spread)
        if self.layer_lr_decay is not None:
            groups = with_layer_rates(groups, self.model, args.learning_rate, self.layer_lr_decay)
        return optimizer_class, {"params": groups} | options

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.is_slanted and self.lr_scheduler is None:
            cut = self.args.get_warmup_steps(num_training_steps)
            self.lr_scheduler: Any = slanted_triangular(optimizer or self.optimizer, cut, num_training_steps)
        return super().create_scheduler(num_training_steps, optimizer)

    def get_train_dataloader(self) -> DataLoader[Any]:
        if isinstance(self.train_dataset, TokenRows | NumericRows):
            return training_loader(self, self.train_dataset, streaming=False)
        if self.args.length_column_name not in (getattr(self.train_dataset, "column_names", None) or ()):
            return super().get_train_dataloader()  # the caller has put in data of their own
        return training_loader(self, self.train_dataset, self.streaming, self.max_tokens_per_batch)

    def _get_eval_sampler(self, eval_dataset: Any) -> Any:
        return None if self.evaluates_in_order else super()._get_eval_sampler(eval_dataset)

    def train(self, resume_from_checkpoint: bool | str | os.PathLike[str] | None = None, **kwargs: Any) -> TrainOutput:
        if self.searches:
            return self.train_trial(kwargs["trial"])
        wanted = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        with holding(self.folder):
            return self._train(os.fspath(wanted) if isinstance(wanted, os.PathLike) else wanted, **kwargs)

    def _train(self, wanted: bool | str | None, **kwargs: Any) -> TrainOutput:
        checkpoint = on_first(lambda: find_checkpoint(self.folder, wanted))
        if highest(checkpoint is not None and not checkpoint.is_dir(), self.args.device):
            raise UserError(f"Some machine cannot see {checkpoint}. To resume, --output_dir must be a shared folder.")
        self._started = time.perf_counter() - (seconds_so_far(checkpoint, self.identity) if checkpoint else 0)
        self._earlier_checkpoints = [] if resumes_in(self.folder, checkpoint) else on_first(self._to_overwrite)
        if checkpoint is not None and self._finish_from(checkpoint):
            output = TrainOutput(self.state.global_step, 0.0, {})
        else:
            if self.average:
                self.average.resumed_from = checkpoint
            with self.signals.listening(), keeping_freed_memory():
                output = super().train(checkpoint and str(checkpoint), **kwargs)
            self._require_finite_weights()
        on_first(self._set_earlier_aside)
        if self.average_checkpoints:
            self.averaging = average_last(self, self.average_checkpoints)
        return output

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save as the stock method does. In the run's own folder, the model takes the place of the earlier one."""
        if not self.args.should_save:
            super().save_model(output_dir, _internal_call)
            return
        is_own = (folder := Path(output_dir or self.folder)).resolve() == self.folder.resolve()
        with writing(folder, last="config.json") if is_own else nullcontext(folder) as target:
            super().save_model(str(target), _internal_call)
            self.seen.save(target)
        if is_own:
            remove_set_aside(folder)

    def _to_overwrite(self) -> list[Path]:
        if not self._known_checkpoints.issuperset(found := checkpoints(self.folder)):
            raise UserError(f"Another run has written to --output_dir {self.folder} meanwhile. Name another folder.")
        return found

    def _set_earlier_aside(self) -> None:
        set_aside(self.folder, self._earlier_checkpoints)
        self._earlier_checkpoints = []

    def compute_loss(self, *args: Any, **kwargs: Any) -> Any:
        with nullcontext() if self.args.torch_compile else fast_linear(self.model):
            result = super().compute_loss(*args, **kwargs)
        variance = self.label_spread**2
        return (result[0] / variance, *result[1:]) if isinstance(result, tuple) else result / variance

    def training_step(self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        if self.own_step is None:
            with self.terms.gathering(self):
                loss = super().training_step(model, inputs, *args, **kwargs)
        else:
            step, schedule = self.state.global_step, self.lr_scheduler
            rates = [schedule.base_lrs[0] * schedule.lr_lambdas[0](step + done) for done in (0, 1)]
            loss = torch.tensor(self.own_step(inputs, rates, (self.args.seed, step), self.optimizer))
        if highest(not loss.isfinite().all(), self.args.device):
            raise self._diverged(f"The loss is NaN or infinite at step {self.state.global_step + 1}")
        return loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs:
            logs |= {name: mean / self.label_spread**2 for name, mean in self.terms.take_means().items()}
        super().log(logs, *args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        if self.average:
            self.average.put_in_place()
        metrics = super().evaluate(*args, **kwargs)
        if self.is_in_train and not math.isfinite(metrics.get("eval_loss", 0)):
            raise self._diverged(f"The validation loss is NaN or infinite after step {self.state.global_step}")
        return metrics

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        """Of equal scores, which a small validation set often gives, prefer the one with the lower loss."""
        state, name = self.state, f"eval_{self.args.metric_for_best_model}"
        if super()._determine_best_metric(metrics, trial):
            return True
        best = [log for log in state.log_history if log["step"] == state.best_global_step and "eval_loss" in log]
        if better := bool(best) and metrics[name] == state.best_metric and metrics["eval_loss"] < best[0]["eval_loss"]:
            state.best_global_step = state.global_step
        return better

    def _require_finite_weights(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.model.parameters()):
            raise self._diverged(f"Some weights are NaN or infinite after step {self.state.global_step}")

    def _diverged(self, what: str) -> UserError:
        advice = "Start a new run with a lower --learning_rate, or without --fp16."
        if (checkpoint := last_whole(self.folder)) and not self._earlier_checkpoints:
            advice += (
                f" The last checkpoint with finite weights is {checkpoint}. To start from it, give it as "
                "--model_name_or_path, with a new --output_dir."
            )
        return UserError(f"{what}, so training has stopped. {advice}")

    def _finish_from(self, checkpoint: Path) -> bool:
        """Load the result of a run that had taken its last step. The stock loop would take one more."""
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

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """A checkpoint holds tied weights once, which the stock trainer takes for a gap."""
        missing = [key for key in load_result.missing_keys if key not in self.model.all_tied_weights_keys]
        super()._issue_warnings_after_load(load_result._replace(missing_keys=missing))

    def _point_to_best(self, folder: Path) -> None:
        """Name the best checkpoint where it is now, which need not be where it was drafted or first saved."""
        best = folder / f"checkpoint-{self.state.best_global_step}"
        if self.state.best_global_step == self.state.global_step or best.is_dir():
            self.state.best_model_checkpoint = str(best)

    def _get_output_dir(self, trial: Any) -> str:
        return str(self.folder / DRAFT if self._drafting else self.folder)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        self._require_finite_weights()
        if self.average:
            self.average.put_in_place()
        self._drafting = True
        try:
            if self.args.should_save:
                self._write_checkpoint(model)
            else:
                super()._save_checkpoint(model, None)  # writes nothing, but takes part in the exchanges
                self._point_to_best(self.folder)
        finally:
            self._drafting = False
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
            self._set_earlier_aside()
            move_into_place(draft / target.name, target)
        self._known_checkpoints.add(target)
        if (limit := self.args.save_total_limit or 0) > 0:
            remove_checkpoints(self.folder, limit, needed=[target, Path(self.state.best_model_checkpoint or target)])

    def _save_rng_state(self, output_dir: str) -> None:
        """Send every process's random state to the first, which alone writes."""
        with tempfile.TemporaryDirectory() as folder:
            super()._save_rng_state(folder)
            files = gather_object([(path.name, path.read_bytes()) for path in Path(folder).iterdir()])
        for name, content in files if self.args.should_save else ():
            Path(output_dir, name).write_bytes(content)
