"""Dividing each optimizer step's examples among processes and accumulation steps, so that each is used once.

The stock loader fills an epoch's last step with repeated examples, and so trains another model on two processes than on
one. Here a process that has nothing left gets a batch without labels, which adds nothing to the loss.
"""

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
from hf_reprlearn.data.streaming import BlockCache, PoolSampler
from hf_reprlearn.ops.chain import IGNORE_INDEX

SAMPLING = ("group_by_length", "random", "sequential")


def examples_per_step(args: TrainingArguments) -> int:
    """The examples of one optimizer step, over all processes and accumulation steps."""
    return args.train_batch_size * args.gradient_accumulation_steps * args.world_size


class ProcessBatches(Sampler[list[int]]):
    """One process's share of an order of examples. The epoch follows from the trainer's step, even on a resume."""

    def __init__(self, trainer: Trainer, order: LengthBucketSampler | PoolSampler | range) -> None:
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

    def __iter__(self) -> Iterator[list[int]]:
        if not isinstance(self.order, range):
            self.order.set_epoch(self.step() // self.steps_per_epoch)
        indices = iter(self.order)
        for _ in range(self.rounds):
            yield list(islice(indices, self.round_size))[self.share]


@dataclass
class _CollatorWithFiller:
    collator: Callable[[Sequence[Any]], Any]
    filler: Any

    def __call__(self, rows: Sequence[Any]) -> Any:
        batch = self.collator(rows or [self.filler])
        if not rows:
            batch["labels"].fill_(IGNORE_INDEX)
        return batch


def training_loader(trainer: Trainer, dataset: Dataset, streaming: bool) -> DataLoader[Any]:
    """Build this process's loader. The examples of a step do not depend on how the step is divided."""
    args = trainer.args
    step_size = examples_per_step(args)
    seed = args.seed if args.data_seed is None else args.data_seed
    groups = args.train_sampling_strategy == "group_by_length" and isinstance(dataset, Dataset)
    column = args.length_column_name if groups else None
    order: LengthBucketSampler | PoolSampler | range
    if args.train_sampling_strategy == "sequential":
        order = range(len(dataset))
    elif streaming:
        order = PoolSampler(dataset, column, step_size, seed)
    else:
        lengths = np.zeros(len(dataset)) if column is None else dataset.with_format("numpy")[column][:]
        order = LengthBucketSampler(lengths, step_size, seed)
    return DataLoader(
        BlockCache(dataset) if streaming else dataset,
        batch_sampler=ProcessBatches(trainer, order),
        collate_fn=_CollatorWithFiller(trainer.data_collator, dataset[0]),
        num_workers=args.dataloader_num_workers,
        pin_memory=args.dataloader_pin_memory,
        persistent_workers=args.dataloader_persistent_workers,
        prefetch_factor=args.dataloader_prefetch_factor,
        generator=torch.Generator().manual_seed(seed),  # or it would draw from the stream that dropout uses
    )
