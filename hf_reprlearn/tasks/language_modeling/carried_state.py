"""Truncated back-propagation through time: a recurrent model reads each block from the state of the block before."""

from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import Trainer

from hf_reprlearn.nn.decoding import DecoderCache
from hf_reprlearn.tasks.language_modeling.causal import stream_order
from hf_reprlearn.tasks.training_setup import (
    Batch,
    Batching,
    StepOptions,
)

_FILE = "carried_state.safetensors"


class CarriedState(dict[int, Tensor]):
    """The state in which each block is to begin, by the block's place in the corpus. No gradient passes through it."""

    def before(self, places: Sequence[int]) -> DecoderCache:
        """Take out the states of these blocks. One whose predecessor was not just read begins from zeros."""
        states = [self.pop(place, None) for place in places]
        if (known := next((state for state in states if state is not None), None)) is None:
            return DecoderCache()
        return DecoderCache(0, [torch.stack([torch.zeros_like(known) if each is None else each for each in states])])

    def after(self, places: Sequence[int], cache: DecoderCache) -> None:
        self.update(zip((place + 1 for place in places), cache.of_target[0].detach(), strict=True))


class InStreams(Batching):
    """Each row of a step continues the same row of the step before, and starts from the state that it ended in."""

    can_stream = False

    def __init__(self) -> None:
        self.step = -1
        self.carried, self.reached = CarriedState(), CarriedState()  # from the step before, and in this one

    def order(self, examples: Any, options: StepOptions) -> Any:
        return array("q", stream_order(len(examples), options.size))

    def before_batch(self, trainer: Trainer, batch: Batch) -> Batch:
        if "places" not in batch:
            return batch
        if self.step != trainer.state.global_step:
            begins_epoch = float(trainer.state.epoch or 0).is_integer()
            self.carried, self.reached = CarriedState() if begins_epoch else self.reached, CarriedState()
            self.step = trainer.state.global_step
        inputs = {name: values for name, values in batch.items() if name != "places"}
        return inputs | {"cache": self.carried.before(batch["places"]), "use_cache": True}

    def after_batch(self, batch: Batch, outputs: Any) -> None:
        if "places" in batch and (batch["labels"] >= 0).any():  # a batch without labels only fills up a step
            self.reached.after(batch["places"], outputs.cache)

    def save(self, trainer: Trainer, checkpoint: Path) -> None:
        own = [(str(place), state.cpu().contiguous().clone()) for place, state in self.reached.items()]
        if (states := dict(gather_object(own))) and trainer.args.should_save:
            save_file(states, checkpoint / _FILE)

    def load(self, trainer: Trainer, checkpoint: Path) -> None:
        if (path := checkpoint / _FILE).is_file():
            states = load_file(path).items()
            self.reached = CarriedState({int(place): state.to(trainer.args.device) for place, state in states})
