"""Dividing each optimizer step's examples among processes and accumulation steps, so that each is used once.

The stock loader fills an epoch's last step with repeated examples, and so trains another model on two processes than on
one. Here a process that has nothing left gets a batch without labels, which adds nothing to the loss.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import torch
from datasets import Dataset
from torch.utils.data import DataLoader, Sampler
from transformers import Trainer, TrainingArguments

from hf_reprlearn.data.seeded_collator import DrawingCollator
from hf_reprlearn.data.streaming import BlockCache
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.training_setup import Batching, StepOptions
from hf_reprlearn.training.loop.ahead import PreparedBatches, WithUpcoming, collates_ahead
from hf_reprlearn.training.recipe.plan import Recipe

SAMPLING = ("group_by_length", "random", "sequential")


def step_options(recipe: Recipe, args: TrainingArguments) -> StepOptions:
    """Gather what a recipe says about the examples of an optimizer step."""
    batches, tokens = args.gradient_accumulation_steps * args.world_size, recipe.run.max_tokens_per_batch
    return StepOptions(
        size=args.train_batch_size * batches,
        tokens=tokens and tokens * batches,
        seed=args.seed if args.data_seed is None else args.data_seed,
        sampling=args.train_sampling_strategy,
        streaming=getattr(recipe.task.arguments, "streaming", False),
        length_column=args.length_column_name,
    )


class ProcessSteps(Sampler[list[int]]):
    """One process's batches of steps that vary in size. A step's examples are divided evenly among its batches."""

    def __init__(self, trainer: Trainer, steps: Any) -> None:
        args = trainer.args
        self.steps = steps
        self.step = lambda: trainer.state.global_step
        self.batches_per_step = args.gradient_accumulation_steps * args.world_size
        self.own = range(args.process_index, self.batches_per_step, args.world_size)

    def __len__(self) -> int:
        return len(self.steps) * len(self.own)

    def __iter__(self) -> Iterator[list[int]]:
        self.steps.set_epoch(self.step() // len(self.steps))
        for rows in self.steps:
            yield from (rows[batch :: self.batches_per_step] for batch in self.own)


class ProcessBatches(Sampler[list[int]]):
    """One process's share of an order of examples. The epoch follows from the trainer's step, even on a resume."""

    def __init__(self, trainer: Trainer, order: Any) -> None:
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
    """Turns an empty batch into the `filler` row without its labels."""

    collator: Callable[[Sequence[Any]], Any]
    filler: Any

    def __call__(self, rows: Sequence[Any]) -> Any:
        batch = self.collator(rows or [self.filler])
        if not rows:
            batch["labels"].fill_(IGNORE_INDEX)
        return batch


def training_loader(trainer: Trainer, examples: Any, batching: Batching, options: StepOptions) -> DataLoader[Any]:
    """Build this process's loader. The examples of a step do not depend on how the step is divided."""
    args = trainer.args
    options = replace(options, streaming=options.streaming and batching.can_stream and isinstance(examples, Dataset))
    rows: Any = BlockCache(examples) if options.streaming else examples
    batches: Any
    if (steps := batching.steps(examples, options)) is not None:
        batches = ProcessSteps(trainer, steps)
    else:
        batches = ProcessBatches(trainer, batching.order(examples, options))
    collator = trainer.data_collator
    collate: Callable[[Any], Any] = _CollatorWithFiller(collator, examples[0])
    if isinstance(collator, DrawingCollator):
        rows, batches = _SeededRows(rows, options.seed), _WithEpoch(batches)
    elif collates_ahead(collator) and isinstance(rows, Dataset) and not args.dataloader_num_workers:
        rows, batches = PreparedBatches(rows, collator.collate_many, partial(collate, [])), WithUpcoming(batches)
        collate = dict
    return DataLoader(
        rows,
        batch_sampler=batches,
        collate_fn=collate,
        num_workers=args.dataloader_num_workers,
        pin_memory=args.dataloader_pin_memory,
        persistent_workers=args.dataloader_persistent_workers,
        prefetch_factor=args.dataloader_prefetch_factor,
        generator=torch.Generator().manual_seed(options.seed),  # or it would draw from the stream that dropout uses
    )
