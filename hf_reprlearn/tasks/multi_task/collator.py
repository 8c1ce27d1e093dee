"""The examples of several tasks in one run: how they are drawn, and how they share a batch."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, count, islice
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from torch.nn import functional
from transformers import Trainer

from hf_reprlearn.data.samplers import EpochSampler, LengthBucketSampler
from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.classification.collator import ClassificationCollator
from hf_reprlearn.tasks.tagging.collator import TaggingCollator
from hf_reprlearn.tasks.training_setup import (
    Batch,
    Batching,
    StepOptions,
)
from hf_reprlearn.text.heads import REGRESSION, TAGGING, Head, label_columns, problem_type
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.word_tokenizer import NO_WORD


class TaskRows:
    """Each task's data set by its name, and all their rows in turn. A row has the name of its `task`."""

    def __init__(self, datasets: Mapping[str, Dataset]) -> None:
        self.datasets = dict(datasets)
        self.starts = list(accumulate(map(len, self.datasets.values()), initial=0))

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, index: int) -> dict[str, Any]:
        number = bisect_right(self.starts, index) - 1
        name = list(self.datasets)[number]
        return self.datasets[name][index - self.starts[number]] | {"task": name}


class TaskSteps(EpochSampler[list[int]]):
    """The rows of each optimizer step. They depend on the seed and the epoch alone.

    An epoch has about as many examples as all the tasks together. A task with fewer examples than its share repeats
    them, and a task with more continues in the next epoch where it stopped.

    Args:
        shares: Each task's relative share of the examples. They need not sum to 1.
        size: The examples of one task in a step.
        summed: Whether each step has examples of every task, `size` of each on average. Otherwise tasks take turns.
    """

    def __init__(self, rows: TaskRows, shares: Sequence[float], size: int, seed: int, summed: bool) -> None:
        self.starts, self.summed = rows.starts, summed
        parts, datasets = np.array(shares) / sum(shares), list(rows.datasets.values())
        if summed:
            sizes = [max(round(part * size * len(parts)), 1) for part in parts]
            self.counts = [math.ceil(len(rows) / sum(sizes))] * len(parts)
        else:
            sizes = [size] * len(parts)
            self.counts = [max(math.ceil(part * len(rows) / size - 1e-9), 1) for part in parts]
        self.samplers = [
            LengthBucketSampler(dataset.with_format("numpy")["length"][:], own, seed + number)
            for number, (dataset, own) in enumerate(zip(datasets, sizes, strict=True))
        ]

    def __len__(self) -> int:
        return self.counts[0] if self.summed else sum(self.counts)

    def __iter__(self) -> Iterator[list[int]]:
        streams = [self._batches(number) for number in range(len(self.counts))]
        if self.summed:
            return ([row for stream in streams for row in next(stream)] for _ in range(len(self)))
        turns = sorted(((turn + 0.5) / own, task) for task, own in enumerate(self.counts) for turn in range(own))
        return (next(streams[task]) for _, task in turns)

    def _batches(self, task: int) -> Iterator[list[int]]:
        sampler = self.samplers[task]
        first, done = divmod(self.epoch * self.counts[task], math.ceil(len(sampler) / sampler.batch_size))
        for turn in count(first):
            sampler.set_epoch(turn)
            skipped = done * sampler.batch_size if turn == first else 0
            rows = (self.starts[task] + row for row in islice(sampler, skipped, None))
            while batch := list(islice(rows, sampler.batch_size)):
                yield batch


@dataclass
class TaskMix(Batching):
    """Draws steps as `TaskSteps` does, and has each task's loss divided by its own labels in the whole step."""

    shares: Sequence[float]
    summed: bool

    def steps(self, examples: TaskRows, options: StepOptions) -> TaskSteps:
        return TaskSteps(examples, self.shares, options.size, options.seed, self.summed)

    def before_step(self, trainer: Trainer, batches: list[Batch]) -> list[Batch]:
        counts = torch.stack([trainer.model.count_labels(batch["labels"]) for batch in batches]).sum(0)
        counts = counts.to(trainer.args.device)
        if trainer.args.average_tokens_across_devices:
            counts = trainer.accelerator.reduce(counts, "sum")
        return [batch | {"task_counts": counts} for batch in batches]


class MultiTaskCollator:
    """Batches rows of any of a multi-task model's tasks together.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
        heads: The config's `task_heads`.
    """

    def __init__(self, tokenizer: WordTokenizer, heads: Sequence[Head]) -> None:
        self.tokenizer = tokenizer
        self.heads = list(heads)
        self.has_numbers = any(problem_type(head) == REGRESSION for head in heads if head["task"] != TAGGING)

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch, whose rows are grouped by task.

        Args:
            rows: Each has its head's name as `task`, and what `TaggingCollator` or `ClassificationCollator` takes.

        Returns:
            The tokenizer's outputs, `(batch, length)`, and `labels`, `(batch, length, columns)`, which are -100 in the
                columns of the other heads.
        """
        names, columns, parts = [head["name"] for head in self.heads], label_columns(self.heads), []
        for row in rows:
            if row.get("task") not in names:
                raise UserError(f"A row's `task` is {row.get('task')!r:.60}. Make it one of {', '.join(names)}.")
        for head, own in zip(self.heads, columns, strict=True):
            if some := [row for row in rows if row["task"] == head["name"]]:
                part, labels = self._collate(head, some)
                dtype = torch.float32 if self.has_numbers else torch.int64
                part["labels"] = torch.full((*labels.shape[:2], columns[-1].stop), IGNORE_INDEX, dtype=dtype)
                part["labels"][..., own] = labels
                parts.append(part)
        length = max(values.size(1) for part in parts for values in part.values())
        fillers = {"input_ids": self.tokenizer.pad_token_id, "word_ids": NO_WORD, "labels": IGNORE_INDEX}
        return {name: torch.cat([_padded(p[name], length, fillers.get(name, 0)) for p in parts]) for name in parts[0]}

    def _collate(self, head: Head, rows: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Tensor], Tensor]:
        """Return the inputs, and `(batch, length, columns)` labels."""
        if head["task"] == TAGGING:
            batch = TaggingCollator(self.tokenizer, head["labels"])(rows)
            return batch, batch.pop("labels")[..., None]
        batch = ClassificationCollator(self.tokenizer, head["labels"], problem_type(head))(rows)
        batch["word_ids"] = torch.full_like(batch["input_ids"], NO_WORD)
        return batch, batch.pop("labels").view(len(rows), 1, -1)


def _padded(values: Tensor, length: int, filler: int) -> Tensor:
    return functional.pad(values, [0, 0] * (values.ndim - 2) + [0, length - values.size(1)], value=filler)
