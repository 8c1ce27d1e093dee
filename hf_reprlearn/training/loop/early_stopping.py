"""Early stopping that waits for a recipe's `min_steps`."""

from typing import Any

import transformers


class EarlyStoppingCallback(transformers.EarlyStoppingCallback):
    """Counts no evaluation before `min_steps`: on little data an epoch is a step or two, and a score stays 0 for many.

    It has the stock class's name, under which checkpoints store its state.
    """

    def __init__(self, *args: Any, min_steps: int = 0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.min_steps = min_steps

    def on_evaluate(self, args: Any, state: transformers.TrainerState, *more: Any, **kwargs: Any) -> None:
        if state.global_step >= self.min_steps:
            super().on_evaluate(args, state, *more, **kwargs)

    def state(self) -> dict[str, Any]:
        saved = super().state()
        saved["args"]["min_steps"] = self.min_steps
        return saved
