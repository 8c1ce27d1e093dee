"""An exponential moving average of the weights, as Seo et al. 2017 score BiDAF with."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

_TRAINED = "unaveraged.safetensors"


class MovingAverage(TrainerCallback):
    """Keeps a moving average of the weights, and swaps it into the model whenever that is scored or saved.

    So a checkpoint's model is the average, and a file beside it has the weights from which training goes on. The decay
    at step t is at most (1 + t) / (10 + t), so that the random start is soon forgotten.
    """

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self.resumed_from: Path | None = None
        self.weights: dict[str, nn.Parameter] = {}
        self.others: dict[str, Tensor] = {}
        self.is_in_place = False

    def on_train_begin(self, args: TrainingArguments, state: Any, control: Any, model: nn.Module, **kw: Any) -> None:
        self.weights = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
        self.others = {name: weights.detach().clone() for name, weights in self.weights.items()}
        self.is_in_place = self.resumed_from is not None
        if self.resumed_from is not None:
            for name, weights in load_file(self.resumed_from / _TRAINED).items():
                self.others[name].copy_(weights)

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kw: Any) -> None:
        self.put_in_place(False)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kw: Any) -> None:
        decay = min(self.decay, (1 + state.global_step) / (10 + state.global_step))
        for name, weights in self.weights.items():
            self.others[name].lerp_(weights.detach(), 1 - decay)
        self.put_in_place(control.should_training_stop)

    @torch.no_grad()
    def put_in_place(self, wanted: bool = True) -> None:
        if wanted != self.is_in_place:
            self.is_in_place = wanted
            for name, weights in self.weights.items():
                other, self.others[name] = self.others[name], weights.clone()
                weights.copy_(other)

    def save_trained(self, checkpoint: Path) -> None:
        save_file(self.others, checkpoint / _TRAINED)
