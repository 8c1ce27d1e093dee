"""Dividing each optimizer step's examples among processes and accumulation steps, so that each is used once.

The stock loader fills an epoch's last step with repeated examples, and so trains another model on two processes than on
one. Here a process that has nothing left gets a batch without labels, which adds nothing to the loss.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch.utils.data import DataLoader, Sampler
from transformers import Trainer, TrainingArguments

from hf_reprlearn.data.samplers import LengthBucketSampler
from hf_reprlearn.data.seeded_collator import DrawingCollator
from hf_reprlearn.data.streaming import BlockCache, PoolSampler
from hf_reprlearn.data.token_batches import TokenBatchSampler
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.language_modeling.causal import stream_order
from hf_reprlearn.tasks.language_modeling.masked import MaskingCollator
from hf_reprlearn.tasks.multi_task.collator import TaskRows, TaskSteps

SAMPLING = ("group_by_length", "random", "sequential")


def examples_per_step(args: TrainingArguments) -> int:
    """The examples of one optimizer step, over all processes and accumulation steps."""
    return args.train_batch_size * args.gradient_accumulation_steps * args.world_size


def tokens_per_step(args: TrainingArguments, max_tokens: int) -> int:
    return max_tokens * args.gradient_accumulation_steps * args.world_size


def token_steps(args: TrainingArguments, dataset: Dataset, max_tokens: int, streaming: bool) -> TokenBatchSampler:
    """Return the examples of each optimizer step, if a device's batch has so many tokens."""
    lengths = dataset.with_format("numpy")[args.length_column_name][:]
    return TokenBatchSampler(lengths, tokens_per_step(args, max_tokens), _data_seed(args), in_pools=streaming)


def task_steps(args: TrainingArguments, rows: TaskRows, shares: Sequence[float], summed: bool) -> TaskSteps:
    """Likewise for several tasks."""
    return TaskSteps(rows, shares, examples_per_step(args), _data_seed(args), summed)


def _data_seed(args: TrainingArguments) -> int:
    return args.seed if args.data_seed is None else args.data_seed


class ProcessSteps(Sampler[list[int]]):
    """One process's share of steps whose sizes vary. Each is dealt out evenly, like cards."""

    def __init__(self, trainer: Trainer, steps: TokenBatchSampler | TaskSteps) -> None:
        args = trainer.args
        self.steps = steps
        self.step = lambda: trainer.state.global_step
        self.hands = args.gradient_accumulation_steps * args.world_size
        self.own = range(args.process_index, self.hands, args.world_size)

    def __len__(self) -> int:
        return len(self.steps) * len(self.own)

    def __iter__(self) -> Iterator[list[int]]:
        self.steps.set_epoch(self.step() // len(self.steps))
        for rows in self.steps:
            yield from (rows[hand :: self.hands] for hand in self.own)


class ProcessBatches(Sampler[list[int]]):
    """One process's share of an order of examples. The epoch follows from the trainer's step, even on a resume."""

    def __init__(self, trainer: Trainer, order: LengthBucketSampler | PoolSampler | Sequence[int]) -> None:
        args = trainer.args
        self.order = order
        self.step = lambda: trainer.state.global_step
        self.share = slice(args.process_index * args.train_batch_size, (args.process_index + 1) * args.train_batch_size)
        self.round_size = args.train_batch_size * args.world_size
        whole, rest = divmod(len(order), self.round_size)
        self.rounds = whole + bool(rest and not args.dataloader_drop_last)
        self.steps_per_epoch = max(-(-self.rounds // args.gradient_accumulation_steps), 1)

    def __len__(self) -> int:
        return self.rounds

    @property
    def epoch(self) -> int:
        return self.step() // self.steps_per_epoch

    def __iter__(self) -> Iterator[list[int]]:
        if not isinstance(self.order, Sequence):
            self.order.set_epoch(self.epoch)
        indices = iter(self.order)
        for _ in range(self.rounds):
            yield list(islice(indices, self.round_size))[self.share]


@dataclass
class _WithEpoch:
    """Gives each index its epoch, which then reaches the loader's workers too."""

    batches: ProcessBatches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        epoch = self.batches.epoch
        return ([(epoch, index) for index in batch] for batch in self.batches)


@dataclass
class _SeededRows:
    """Gives each row a `seed` for the epoch, so that what a collator draws is the same after a resume."""

    rows: Any
    seed: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Any]:
        return self.rows[key[1]] | {"seed": (self.seed, *key)}


@dataclass
class _CollatorWithFiller:
    collator: Callable[[Sequence[Any]], Any]
    filler: Any

    def __call__(self, rows: Sequence[Any]) -> Any:
        batch = self.collator(rows or [self.filler])
        if not rows:
            batch["labels"].fill_(IGNORE_INDEX)
        return batch


def _example_order(
    args: TrainingArguments, dataset: Dataset, streaming: bool
) -> LengthBucketSampler | PoolSampler | range:
    step_size, seed = examples_per_step(args), _data_seed(args)
    groups = args.train_sampling_strategy == "group_by_length" and isinstance(dataset, Dataset)
    column = args.length_column_name if groups else None
    if args.train_sampling_strategy == "sequential":
        return range(len(dataset))
    if streaming:
        return PoolSampler(dataset, column, step_size, seed)
    lengths = np.zeros(len(dataset)) if column is None else dataset.with_format("numpy")[column][:]
    return LengthBucketSampler(lengths, step_size, seed)


def training_loader(
    trainer: Trainer, dataset: Dataset, streaming: bool, max_tokens: int | None = None, in_streams: bool = False
) -> DataLoader[Any]:
    """Build this process's loader. The examples of a step do not depend on how the step is divided."""
    args = trainer.args
    batches: Any
    rows: Any = BlockCache(dataset) if streaming else dataset
    if in_streams:
        batches = ProcessBatches(trainer, array("q", stream_order(len(dataset), examples_per_step(args))))
    elif max_tokens is None:
        batches = ProcessBatches(trainer, _example_order(args, dataset, streaming))
    else:
        batches = ProcessSteps(trainer, token_steps(args, dataset, max_tokens, streaming))
    if isinstance(trainer.data_collator, MaskingCollator | DrawingCollator):
        rows, batches = _SeededRows(rows, _data_seed(args)), _WithEpoch(batches)
    return loader_of(trainer, rows, batches, dataset[0])


def loader_of(trainer: Trainer, rows: Any, batches: Any, filler: Any) -> DataLoader[Any]:
    """An empty batch becomes the `filler` row without its labels."""
    args = trainer.args
    return DataLoader(
        rows,
        batch_sampler=batches,
        collate_fn=_CollatorWithFiller(trainer.data_collator, filler),
        num_workers=args.dataloader_num_workers,
        pin_memory=args.dataloader_pin_memory,
        persistent_workers=args.dataloader_persistent_workers,
        prefetch_factor=args.dataloader_prefetch_factor,
        generator=torch.Generator().manual_seed(_data_seed(args)),  # or it would draw from the stream that dropout uses
    )
