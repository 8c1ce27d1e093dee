"""The trainer of several tasks."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader

from hf_reprlearn.tasks.multi_task.collator import TaskSteps
from hf_reprlearn.training.loop.batches import ProcessSteps, loader_of
from hf_reprlearn.training.loop.pretraining import PretrainingTrainer


class MultiTaskTrainer(PretrainingTrainer):
    """Draws the tasks' examples by `steps`, and divides each task's loss by its labels in the whole step."""

    def __init__(self, *args: Any, steps: TaskSteps, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.steps = steps

    def get_train_dataloader(self) -> DataLoader[Any]:
        return loader_of(self, self.train_dataset, ProcessSteps(self, self.steps), self.train_dataset[0])

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        batches, count = super().get_batch_samples(epoch_iterator, num_batches, device)
        if not batches:
            return batches, count
        counts = torch.stack([self.model.count_labels(batch["labels"]) for batch in batches]).sum(0).to(device)
        if self.args.average_tokens_across_devices:
            counts = self.accelerator.reduce(counts, "sum")
        return [batch | {"task_counts": counts} for batch in batches], count
