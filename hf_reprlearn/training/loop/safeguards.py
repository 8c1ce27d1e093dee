"""The callbacks that decide when a checkpoint is saved."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_reprlearn.training.output.checkpoints import RESUME_ADVICE
from hf_reprlearn.training.processes import highest

logger = logging.getLogger(__name__)


class SaveWithEvaluations(TrainerCallback):
    """Saves a checkpoint after every evaluation. A save that is due just before an evaluation waits for it."""

    _deferred = False

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        epoch_ends = control.should_training_stop or float(state.epoch).is_integer()
        self._deferred = epoch_ends and args.eval_strategy == "epoch" and control.should_save
        control.should_save &= not self._deferred
        control.should_save |= control.should_evaluate and args.save_strategy != "no"

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kw: Any) -> None:
        control.should_save |= self._deferred
        control.should_save |= control.should_evaluate and args.save_strategy != "no"


class SaveOnSignal(TrainerCallback):
    """Lets Ctrl-C and SIGTERM wait for the end of the step, saves, and then stops as they would have.

    The signal may reach any one process of a run. A second Ctrl-C stops at once.
    """

    def __init__(self, save: Callable[[], None]) -> None:
        self.save = save
        self.received = 0

    @contextmanager
    def listening(self) -> Iterator[None]:
        self.received = 0
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        earlier = {number: signal.signal(number, self._note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, frame: object) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **kwargs: Any) -> None:
        if not (number := highest(self.received, args.device)):
            return
        if state.global_step > 0:
            self.save()
        logger.warning("Stopped after step %d. To go on, %s.", state.global_step, RESUME_ADVICE)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
