"""Bringing in a VAE's KL term slowly, so that the decoder learns to read the code first."""

from dataclasses import dataclass
from typing import Any

from transformers import TrainerCallback, TrainerState, TrainingArguments

from hf_reprlearn.errors import UserError


@dataclass
class KlAnnealing(TrainerCallback):
    """A `Trainer` callback that raises a VAE's KL weight from 0 to `kl_weight` (Bowman et al. 2016, section 3.1).

    Args:
        share: The fraction of a cycle during which the weight rises linearly.
        cycles: How many times in the run it starts from 0 (Fu et al. 2019).
    """

    share: float = 0.5
    cycles: int = 1

    def __post_init__(self) -> None:
        if not 0 < self.share <= 1 or self.cycles < 1:
            raise UserError(
                f"KL annealing needs a share above 0 and at most 1, and 1 cycle or more, but got {self.share} and "
                f"{self.cycles}."
            )

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: Any, model: Any, **kw: Any) -> None:
        model.kl_share = min(state.global_step * self.cycles / state.max_steps % 1 / self.share, 1.0)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: Any, model: Any, **kw: Any) -> None:
        model.kl_share = 1.0
