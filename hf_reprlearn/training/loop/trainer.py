"""The `Trainer` of recipes."""

import copy
import math
import os
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import PreTrainedModel, Trainer, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput, TrainOutput

from hf_reprlearn.errors import UserError
from hf_reprlearn.nn.kernel_training import training_kernels
from hf_reprlearn.ops.dense import fast_linear
from hf_reprlearn.tasks.generation import fastest_search
from hf_reprlearn.tasks.training_setup import FromGeneration, FromLogits, FromScorer, TrainingSetup
from hf_reprlearn.training.loop.averaging import average_last
from hf_reprlearn.training.loop.batches import step_options, training_loader
from hf_reprlearn.training.loop.early_stopping import EarlyStoppingCallback
from hf_reprlearn.training.loop.head_fit import takes_steps
from hf_reprlearn.training.loop.heap import keeping_freed_memory
from hf_reprlearn.training.loop.loss_terms import LossTerms
from hf_reprlearn.training.loop.moving_average import MovingAverage
from hf_reprlearn.training.loop.parameters import parameter_groups, with_embedding_rate, with_faster_output
from hf_reprlearn.training.loop.private_api import CheckpointingTrainer
from hf_reprlearn.training.loop.safeguards import SaveOnSignal, SaveWithEvaluations
from hf_reprlearn.training.loop.schedules import SLANTED, GradualUnfreezing, slanted_triangular, with_layer_rates
from hf_reprlearn.training.loop.search import SearchingTrainer
from hf_reprlearn.training.output.checkpoints import checkpoints
from hf_reprlearn.training.output.folder import holding, resumes_in
from hf_reprlearn.training.output.publishing import PublishingTrainer
from hf_reprlearn.training.output.resume import find_checkpoint, seconds_so_far
from hf_reprlearn.training.processes import highest, on_first
from hf_reprlearn.training.recipe.plan import Recipe


class RecipeTrainer(SearchingTrainer, PublishingTrainer, CheckpointingTrainer):
    """Trains any task from its `TrainingSetup`, with a recipe's learning rates, batches and callbacks.

    Args:
        recipe: The run's settings.
        setup: The task's examples, collator and validation.
        label_spread: The standard deviation of the labels in regression, and otherwise 1. See `label_scale`.
        kwargs: The other arguments of `CheckpointingTrainer`, and the `model`, `args` and `processing_class`.

    Attributes:
        averaging: After training with `average_checkpoints`, which steps were averaged and whether the mean was kept.
    """

    def __init__(self, recipe: Recipe, setup: TrainingSetup, label_spread: float, **kwargs: Any) -> None:
        self.recipe = recipe
        self.label_spread = label_spread
        self.averaging: dict[str, Any] | None = None
        self.terms = LossTerms()
        self.signals = SaveOnSignal(self.save_checkpoint)
        run, validation = recipe.run, setup.validation
        average = MovingAverage(run.ema_decay) if run.ema_decay else None
        stops_early = run.early_stopping_patience is not None and kwargs["args"].eval_strategy != "no"
        callbacks = [
            EarlyStoppingCallback(run.early_stopping_patience, min_steps=run.min_steps or 0) if stops_early else None,
            GradualUnfreezing(run.unfreeze_every) if run.unfreeze_every else None,
            *setup.callbacks,
        ]
        if isinstance(validation, FromLogits):
            kwargs |= {"compute_metrics": validation.metrics, "preprocess_logits_for_metrics": validation.reduce_logits}
        super().__init__(
            setup=setup,
            average=average,
            train_dataset=setup.examples,
            eval_dataset=validation and validation.examples,
            data_collator=setup.collator,
            compute_loss_func=setup.loss,
            callbacks=list(filter(None, callbacks)),
            **kwargs,
        )
        for callback in filter(None, (self.row_updates, self.signals, SaveWithEvaluations, average)):
            self.add_callback(callback)

    def get_optimizer_cls_and_kwargs(self, args: TrainingArguments, model: PreTrainedModel) -> tuple[Any, Any]:
        optimizer_class, options = Trainer.get_optimizer_cls_and_kwargs(args, model)
        run = self.recipe.run
        groups = parameter_groups(self.model, run.head_learning_rate, args.weight_decay)
        if self.label_spread != 1:
            groups = with_faster_output(groups, self.model, args.learning_rate, self.label_spread)
        if run.layer_lr_decay is not None:
            groups = with_layer_rates(groups, self.model, args.learning_rate, run.layer_lr_decay)
        if run.embedding_learning_rate is not None:
            groups = with_embedding_rate(groups, self.model, run.embedding_learning_rate)
        return optimizer_class, {"params": groups} | options

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.recipe.training.get("lr_scheduler_type") == SLANTED and self.lr_scheduler is None:
            cut = self.args.get_warmup_steps(num_training_steps)
            self.lr_scheduler: Any = slanted_triangular(optimizer or self.optimizer, cut, num_training_steps)
        return super().create_scheduler(num_training_steps, optimizer)

    def get_train_dataloader(self) -> DataLoader[Any]:
        examples = self.train_dataset
        has_lengths = self.args.length_column_name in (getattr(examples, "column_names", None) or ())
        if examples is not self.setup.examples and not has_lengths:  # the caller has put in data of their own
            return super().get_train_dataloader()
        return training_loader(self, examples, self.setup.batching, step_options(self.recipe, self.args))

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> Any:
        batches, count = super().get_batch_samples(*args, **kwargs)
        return batches and self.setup.batching.before_step(self, batches), count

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
        self.started = time.perf_counter() - (seconds_so_far(checkpoint, self.identity) if checkpoint else 0)
        self.earlier_checkpoints = (
            [] if resumes_in(self.folder, checkpoint) else on_first(self._checkpoints_to_overwrite)
        )
        self.head_fitted_at, has_steps = None, takes_steps(self.setup, self.model)
        if not has_steps:
            self.state.epoch, output = 0.0, TrainOutput(0, 0.0, {})
        elif checkpoint is not None and self.load_if_finished(checkpoint):
            output = TrainOutput(self.state.global_step, 0.0, {})
        else:
            if self.average:
                self.average.resumed_from = checkpoint
            by_rows = self.row_updates.during_run(self, is_allowed=not self.average)  # which reads every row
            with self.signals.listening(), keeping_freed_memory(), by_rows:
                output = super().train(checkpoint and str(checkpoint), **kwargs)
            self.require_finite_weights()
        if self.setup.fit_head:
            self.complete_model()
        on_first(self.set_earlier_aside)
        if has_steps and (count := self.recipe.run.average_checkpoints):
            self.averaging = average_last(self, count)
        return output

    def _checkpoints_to_overwrite(self) -> list[Path]:
        if not self.known_checkpoints.issuperset(found := checkpoints(self.folder)):
            raise UserError(f"Another run has written to --output_dir {self.folder} meanwhile. Name another folder.")
        return found

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, *args: Any, **kwargs: Any
    ) -> Any:
        batching = self.setup.batching
        with nullcontext() if self.args.torch_compile else fast_linear(self.model), training_kernels():
            loss, outputs = super().compute_loss(model, batching.before_batch(self, inputs), True, *args, **kwargs)
        batching.after_batch(inputs, outputs)
        loss = loss / self.label_spread**2
        return (loss, outputs) if return_outputs else loss

    def training_step(self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        if self.setup.update is None:
            with self.terms.gathering(self):
                loss = super().training_step(model, inputs, *args, **kwargs)
        else:
            step, schedule = self.state.global_step, self.lr_scheduler
            rates = [schedule.base_lrs[0] * schedule.lr_lambdas[0](step + done) for done in (0, 1)]
            loss = torch.tensor(self.setup.update(inputs, rates, (self.args.seed, step), self.optimizer))
        if highest(not loss.isfinite().all(), self.args.device):
            raise self.divergence_error(f"The loss is NaN or infinite at step {self.state.global_step + 1}")
        return loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs:
            logs |= {name: mean / self.label_spread**2 for name, mean in self.terms.take_means().items()}
        super().log(logs, *args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        if self.eval_dataset is None and not args and kwargs.get("eval_dataset") is None:
            raise UserError("This run has no validation data. Give it a validation_file or a validation_fraction.")
        self.complete_model()
        # `Seq2SeqTrainer` keeps the examples that fill up the last batch of several processes.
        evaluate = super().evaluate if self.args.predict_with_generate else partial(Trainer.evaluate, self)
        metrics = evaluate(*args, **kwargs)
        if self.is_in_train and not math.isfinite(metrics.get("eval_loss", 0)):
            raise self.divergence_error(f"The validation loss is NaN or infinite after step {self.state.global_step}")
        return metrics

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        predict = super().predict if self.args.predict_with_generate else partial(Trainer.predict, self)
        return predict(*args, **kwargs)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """With `FromScorer` validation, return the raw examples instead of a loader of batches."""
        if not isinstance(self.setup.validation, FromScorer):
            return super().get_eval_dataloader(eval_dataset)
        return self.eval_dataset if eval_dataset is None else eval_dataset

    def evaluation_loop(self, data: Any, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        if not isinstance(validation := self.setup.validation, FromScorer):
            return super().evaluation_loop(data, *args, metric_key_prefix=metric_key_prefix, **kwargs)
        scores = {f"{metric_key_prefix}_{name}": value for name, value in validation.score(data).items()}
        return EvalLoopOutput(None, None, scores, len(data))

    def prediction_step(
        self,
        model: nn.Module,
        inputs: dict[str, Any],
        prediction_loss_only: bool,
        ignore_keys: list[str] | None = None,
        **options: Any,
    ) -> Any:
        """In generation, limit each output's length by its source's, unless the caller gave a limit."""
        if not isinstance(validation := self.setup.validation, FromGeneration):
            return super().prediction_step(model, inputs, prediction_loss_only, ignore_keys)
        options = {key: value for key, value in (options or self.generation_options).items() if value is not None}
        options = fastest_search(self.model) | options
        if not options.keys() & {"max_length", "max_new_tokens"}:
            options |= validation.length_options(self.model, inputs["attention_mask"])
        saved = self.model.generation_config
        # The stock step writes every default into this config, from where they would be saved, and pads to its length.
        self.model.generation_config = copy.deepcopy(saved)
        self.model.generation_config.max_length = options.get("max_length")
        if options.get("num_beams") == 1:
            self.model.generation_config.update(num_beams=1, length_penalty=None, early_stopping=None)
        try:
            return super().prediction_step(model, inputs, prediction_loss_only, ignore_keys, **options)
        finally:
            self.model.generation_config = saved
