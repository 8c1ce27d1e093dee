"""What a run shows on stderr."""

import sys
import time
from typing import Any

from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback, TrainerState, TrainingArguments

_QUIET_SECONDS = 120
_NOT_SHOWN = ("runtime", "per_second", "preparation_time", "epoch", "total_flos", "learning_rate", "grad_norm")


class Progress(TrainerCallback):
    """One line for each evaluation, under a bar on a terminal. A log file gets a line now and then instead of a bar."""

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        hidden = args.disable_tqdm or not state.is_world_process_zero
        self.bar = tqdm(total=state.max_steps, initial=state.global_step, leave=False, disable=hidden or None)
        self.first_step = state.global_step
        self.started = self.last_line = time.monotonic()

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        self.bar.update()
        if self.bar.disable and time.monotonic() - self.last_line > _QUIET_SECONDS:
            pace = (time.monotonic() - self.started) / (state.global_step - self.first_step)
            self._say(state, f"{tqdm.format_interval(pace * (state.max_steps - state.global_step))} left")

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: Any, logs: dict[str, Any], **kwargs: Any
    ) -> None:
        shown = [
            f"{name} {value:.4f}" if isinstance(value, float) else f"{name} {value}"
            for name, value in logs.items()
            if not name.endswith(_NOT_SHOWN)
        ]
        self._say(state, ", ".join(shown))

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        self.bar.close()

    def _say(self, state: TrainerState, text: str) -> None:
        self.last_line = time.monotonic()
        if state.is_world_process_zero:
            tqdm.write(f"epoch {state.epoch or 0:.3g}, step {state.global_step}/{state.max_steps}: {text}", sys.stderr)


def show_progress(trainer: Trainer) -> None:
    """Replace the stock display, which prints to stdout and fills a log with bars. A notebook keeps its table."""
    if trainer.pop_callback(ProgressCallback) or trainer.pop_callback(PrinterCallback):
        trainer.add_callback(Progress)
