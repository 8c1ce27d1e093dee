"""What a task hands to the trainer: its examples, how they are batched, and how a model is validated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray
from torch import Tensor
from transformers import EvalPrediction, Trainer, TrainerCallback

from hf_reprlearn.data.samplers import LengthBucketSampler
from hf_reprlearn.data.streaming import PoolSampler
from hf_reprlearn.data.token_batches import TokenBatchSampler

Batch = dict[str, Any]
Collator = Callable[[Sequence[Mapping[str, Any]]], Batch]


@dataclass(frozen=True)
class FromLogits:
    """Validate as the stock `Trainer` does: run the model on batches, and log `eval_loss`.

    Args:
        examples: The rows that the collator takes. Sorting them by length saves padding.
        metrics: The `Trainer`'s `compute_metrics`.
        reduce_logits: Its `preprocess_logits_for_metrics`.
        keeps_order: Whether `metrics` needs the predictions in the order of `examples`.
    """

    examples: Any
    metrics: Callable[[EvalPrediction], dict[str, float]] | None = None
    reduce_logits: Callable[[Any, Any], Any] | None = None
    keeps_order: bool = False


@dataclass(frozen=True, kw_only=True)
class FromGeneration(FromLogits):
    """Validate as `Seq2SeqTrainer` does: `metrics` gets generated ids.

    Args:
        length_options: Maps the model and a batch's attention mask to the arguments that limit `generate`'s output.
    """

    length_options: Callable[[Any, Tensor], dict[str, Any]]
    keeps_order: bool = True


@dataclass(frozen=True)
class FromScorer:
    """Validate by calling a function of the task, instead of running the model on batches.

    Args:
        examples: The validation examples.
        score: Maps the examples to scores by name. Every process calls it. `eval_loss` is logged only if it returns
            a "loss".
    """

    examples: Any
    score: Callable[[Any], Mapping[str, float]]


@dataclass(frozen=True)
class StepOptions:
    """What a recipe says about an optimizer step. Sizes are totals over all processes and accumulation steps.

    Args:
        size: The number of examples.
        tokens: The number of tokens, if that decides instead.
        seed: Decides the order of the examples.
        sampling: "group_by_length", "random" or "sequential".
        streaming: Whether only a pool of the examples may be in memory.
        length_column: The column with each example's number of tokens.
    """

    size: int
    tokens: int | None
    seed: int
    sampling: str
    streaming: bool
    length_column: str


class Batching:
    """Decides which examples share an optimizer step. By default, those of similar `length`, if they have that column.

    A subclass overrides `order` or `steps`. The other methods are for batches that depend on each other.
    """

    can_stream: ClassVar[bool] = True

    def steps(self, examples: Any, options: StepOptions) -> Any:
        """Return a batch sampler with `set_epoch` if steps vary in size. With None, `order` is cut into equal steps."""
        if options.tokens is None:
            return None
        lengths = examples.with_format("numpy")[options.length_column][:]
        return TokenBatchSampler(lengths, options.tokens, options.seed, in_pools=options.streaming)

    def order(self, examples: Any, options: StepOptions) -> Any:
        """Return the indices of an epoch's examples, as a sequence or as a sampler with `set_epoch`."""
        if options.sampling == "sequential":
            return range(len(examples))
        has_lengths = options.length_column in getattr(examples, "column_names", ())
        column = options.length_column if has_lengths and options.sampling == "group_by_length" else None
        if options.streaming:
            return PoolSampler(examples, column, options.size, options.seed)
        lengths = np.zeros(len(examples)) if column is None else examples.with_format("numpy")[column][:]
        return LengthBucketSampler(lengths, options.size, options.seed)

    def before_batch(self, trainer: Trainer, batch: Batch) -> Batch:
        """Return the model's inputs for a batch."""
        return batch

    def after_batch(self, batch: Batch, outputs: Any) -> None:
        """Note what the model returned for a batch."""

    def before_step(self, trainer: Trainer, batches: list[Batch]) -> list[Batch]:
        """Return this process's batches of one optimizer step, with any inputs that depend on all of them."""
        return batches

    def save(self, trainer: Trainer, checkpoint: Path) -> None:
        """Write any state that a resumed run needs. Every process calls this."""

    def load(self, trainer: Trainer, checkpoint: Path) -> None:
        """Read what `save` wrote."""


@dataclass(frozen=True, kw_only=True)
class TrainingSetup:
    """What a task gives the trainer. Only `examples`, `collator` and `validation` are required.

    Args:
        examples: The training rows.
        collator: Turns a list of rows into a batch of the model's inputs, with `labels`.
        validation: How checkpoints are scored to choose the best one. With None, the last is kept.
        batching: Decides which rows share an optimizer step.
        callbacks: Added to the trainer's own.
        loss: The `Trainer`'s `compute_loss_func`, for a model whose own loss is not to be used.
        update: Changes the weights for a batch in place of autograd and the optimizer, as `KernelStep` does.
        data_size: The number of examples by which `min_steps` adds epochs, if that is not `len(examples)`.
        initialize: Sets first weights from the data. It is called only for a model that is trained from scratch.
        fit_head: Fits the head to convergence on the encoder's vectors, and returns what `results.json` says of that.
            If the encoder learns, it is called before the model is scored or saved. If not, it may replace the steps.
        calibrate: Called after training and before saving, to record in the config what validation data decides.
        more_results: Called after scoring. What it returns is added to `results.json`.
    """

    examples: Any
    collator: Collator
    validation: FromLogits | FromScorer | None
    batching: Batching = field(default_factory=Batching)
    callbacks: Sequence[TrainerCallback] = ()
    loss: Callable[..., Tensor] | None = None
    update: Any = None
    data_size: int | None = None
    initialize: Callable[[], None] = lambda: None
    fit_head: Callable[[], dict[str, Any]] | None = None
    calibrate: Callable[[], None] = lambda: None
    more_results: Callable[[], dict[str, Any]] = dict


def length_order(examples: Dataset) -> NDArray[np.int64]:
    """Return the indices that sort rows by their `length`, shortest first."""
    return np.argsort(examples["length"][:], kind="stable")
