"""The trainer of the tasks that score themselves, such as those of pretraining. It overrides two private methods."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object
from datasets import Dataset
from safetensors.torch import load_file, save_file
from torch import nn
from torch.utils.data import DataLoader
from transformers.trainer_utils import EvalLoopOutput

from hf_reprlearn.tasks.language_modeling.carried_state import CarriedState
from hf_reprlearn.training.loop.batches import training_loader
from hf_reprlearn.training.loop.trainer import RecipeTrainer

_CARRIED = "carried_state.safetensors"


class PretrainingTrainer(RecipeTrainer):
    """A `RecipeTrainer` that validates as `reprlearn evaluate` does, and never gathers logits.

    Args:
        own_scores: Scores examples. Every process runs it on all of them.
        in_streams: Whether each row of a step follows on from that row of the step before, with its state.
    """

    def __init__(
        self, *args: Any, own_scores: Callable[[Dataset], dict[str, Any]], in_streams: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.own_scores = own_scores
        self.in_streams = in_streams
        self.step_read = -1
        self.carried, self.reached = CarriedState(), CarriedState()  # from the step before, and in this one

    def get_train_dataloader(self) -> DataLoader[Any]:
        if self.in_streams:
            return training_loader(self, self.train_dataset, streaming=False, in_streams=True)
        return super().get_train_dataloader()

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
        if (places := inputs.pop("places", None)) is None:
            return super().compute_loss(model, inputs, return_outputs, **kwargs)
        if self.step_read != self.state.global_step:
            begins_epoch = float(self.state.epoch or 0).is_integer()
            self.carried, self.reached = CarriedState() if begins_epoch else self.reached, CarriedState()
            self.step_read = self.state.global_step
        inputs = inputs | {"cache": self.carried.before(places), "use_cache": True}
        loss, outputs = super().compute_loss(model, inputs, True, **kwargs)
        if (inputs["labels"] >= 0).any():  # or it is a filler
            self.reached.after(places, outputs.cache)
        return (loss, outputs) if return_outputs else loss

    def get_eval_dataloader(self, eval_dataset: Dataset | None = None) -> Dataset:
        return self.eval_dataset if eval_dataset is None else eval_dataset

    def evaluation_loop(self, examples: Dataset, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        scores = {f"{metric_key_prefix}_{name}": value for name, value in self.own_scores(examples).items()}
        return EvalLoopOutput(None, None, scores, len(examples))

    def _save_rng_state(self, output_dir: str) -> None:
        """Every process's carried states go into the checkpoint too."""
        super()._save_rng_state(output_dir)
        states = dict(
            gather_object([(str(at), state.cpu().contiguous().clone()) for at, state in self.reached.items()])
        )
        if states and self.args.should_save:
            save_file(states, Path(output_dir, _CARRIED))

    def _load_from_checkpoint(self, resume_from_checkpoint: str, *args: Any, **kwargs: Any) -> None:
        super()._load_from_checkpoint(resume_from_checkpoint, *args, **kwargs)
        if (path := Path(resume_from_checkpoint, _CARRIED)).is_file():
            self.reached = CarriedState({int(at): state.to(self.args.device) for at, state in load_file(path).items()})
