"""Logging the terms of a loss that has several."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from accelerate.utils import gather_object
from torch import Tensor
from transformers import Trainer


class LossTerms:
    """Adds up what a model reports in `sum_terms`, on the scale of the `loss` that `Trainer` logs."""

    def __init__(self) -> None:
        self.totals: dict[str, Tensor | float] = defaultdict(float)
        self.steps: set[int] = set()

    @contextmanager
    def gathering(self, trainer: Trainer) -> Iterator[None]:
        """Collect the terms of one batch. They are summed if the model divides by the step's labels, else averaged."""
        model, args = trainer.model, trainer.args
        is_part = trainer.model_accepts_loss_kwargs
        parts = 1 if is_part else trainer.current_gradient_accumulation_steps
        parts *= 1 if is_part and args.average_tokens_across_devices else args.world_size
        self.steps.add(trainer.state.global_step)
        model.on_term = None if args.torch_compile else partial(self._add, 1 / parts)
        try:
            yield
        finally:
            del model.on_term

    def _add(self, share: float, name: str, term: Tensor) -> None:
        self.totals[name] = self.totals[name] + share * term.float()

    def take_means(self) -> dict[str, float]:
        """Return each term's mean over the steps since the last call. Every process must call this."""
        means: dict[str, float] = defaultdict(float)
        for name, total in gather_object([(name, float(total)) for name, total in self.totals.items()]):
            means[f"loss_{name}"] += total / len(self.steps)
        self.totals.clear()
        self.steps.clear()
        return dict(means)
