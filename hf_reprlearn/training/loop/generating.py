"""The trainer of recipes whose validation generates text."""

import copy
from typing import Any

from torch import nn
from transformers import Seq2SeqTrainer

from hf_reprlearn.tasks.translation.predictor import length_options
from hf_reprlearn.training.loop.trainer import RecipeTrainer


class GeneratingTrainer(RecipeTrainer, Seq2SeqTrainer):
    """A `Seq2SeqTrainer` with all that `RecipeTrainer` adds. Each output is held to a length that fits its source."""

    def prediction_step(
        self,
        model: nn.Module,
        inputs: dict[str, Any],
        prediction_loss_only: bool,
        ignore_keys: list[str] | None = None,
        **options: Any,
    ) -> Any:
        options = {key: value for key, value in (options or self._gen_kwargs).items() if value is not None}
        if not options.keys() & {"max_length", "max_new_tokens"}:
            options |= length_options(self.model, inputs["attention_mask"])
        saved = self.model.generation_config
        # The stock step writes every default into this config, from where they would be saved, and pads to its length.
        self.model.generation_config = copy.deepcopy(saved)
        self.model.generation_config.max_length = options.get("max_length")
        if options.get("num_beams") == 1:
            self.model.generation_config.update(num_beams=1, length_penalty=None, early_stopping=None)
        try:
            return super().prediction_step(model, inputs, prediction_loss_only, ignore_keys, **options)
        finally:
            self.model.generation_config = saved
