"""The trainer of recipes whose validation generates text."""

import copy
from typing import Any

from torch import nn
from transformers import Seq2SeqTrainer

from hf_reprlearn.tasks.translator import length_options
from hf_reprlearn.training.trainer import RecipeTrainer


class GeneratingTrainer(RecipeTrainer, Seq2SeqTrainer):
    """A `Seq2SeqTrainer` with all that `RecipeTrainer` adds. Each output is held to a length that fits its source."""

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """A checkpoint holds tied weights once, which the stock trainer takes for a gap."""
        missing = [key for key in load_result.missing_keys if key not in self.model.all_tied_weights_keys]
        super()._issue_warnings_after_load(load_result._replace(missing_keys=missing))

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
