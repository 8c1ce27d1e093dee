"""The stock pipelines of language models, with streaming, and with a clear error for what a model cannot take."""

from collections.abc import Iterator
from typing import Any

from transformers import FillMaskPipeline, GenerationConfig, TextGenerationPipeline

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.translation.predictor import MAX_BEAMS

_USUAL_NEW_TOKENS = 256  # as in the stock pipeline
_OF_GENERATE = {
    *GenerationConfig().to_dict(),
    *("generation_config", "logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn", "streamer"),
    *("tokenizer", "prefix_length", "assistant_model", "assistant_tokenizer"),
}
_RANGES = {
    "num_beams": (1, MAX_BEAMS),
    "num_return_sequences": (1, MAX_BEAMS),
    "max_new_tokens": (1, 100_000),
    "top_k": (0, float("inf")),
    "top_p": (0, 1),
    "temperature": (1e-6, float("inf")),
}


def check_ranges(search: dict[str, Any]) -> None:
    for name, value in search.items():
        least, most = _RANGES.get(name, (None, None))
        if value is not None and least is not None and not least <= value <= most:
            raise UserError(f"--{name} {value} must be from {least:g} to {most:g}.")


class GenerationPipeline(PrivateByDefault, TextGenerationPipeline):
    """Continues each text. Unless it is told how far, it stops where the model's positions end."""

    def __call__(self, texts: Any, **parameters: Any) -> Any:
        if isinstance(texts, Iterator):
            return (self(text, **parameters) for text in texts)
        return super().__call__(texts, **parameters)

    def _sanitize_parameters(self, **parameters: Any) -> Any:
        before, search, after = super()._sanitize_parameters(**parameters)
        if unknown := search.keys() - _OF_GENERATE:
            name = min(unknown)
            raise UserError(f"This pipeline has no {name!r}.{suggestion(name, _OF_GENERATE)}")
        check_ranges(self._generate_kwargs | search)  # the first were given when the pipeline was made
        return before, search, after

    def preprocess(self, prompt: Any, **parameters: Any) -> Any:
        return super().preprocess(check_text(prompt) if isinstance(prompt, str) else prompt, **parameters)

    def _forward(self, inputs: Any, **search: Any) -> Any:
        if positions := getattr(self.model.config, "max_position_embeddings", None):
            length, asked = max(inputs["input_ids"].size(1), 1), self._generate_kwargs | search
            if length + (asked.get("max_new_tokens") or 1) > positions:
                fewer = f", or give a --max_new_tokens of at most {positions - length}" if length < positions else ""
                raise UserError(
                    f"The model has {positions} positions, and a text has {length} tokens. Shorten it{fewer}."
                )
            usual = self.model.generation_config.max_new_tokens or _USUAL_NEW_TOKENS
            if not asked.keys() & {"max_new_tokens", "max_length", "generation_config"} and length + usual > positions:
                search["max_new_tokens"] = positions - length
        try:
            return super()._forward(inputs, **search)
        except ValueError as error:  # how `generate` refuses settings that do not go together
            raise UserError(" ".join(str(error).split())) from error


class MaskPipeline(PrivateByDefault, FillMaskPipeline):
    """Gives the likeliest tokens for each mask token of a text."""

    def __call__(self, texts: Any, **parameters: Any) -> Any:
        if isinstance(texts, Iterator):
            return (self(text, **parameters) for text in texts)
        return super().__call__(texts, **parameters)

    def _sanitize_parameters(self, top_k: int | None = None, targets: Any = None, **others: Any) -> Any:
        if unknown := others.keys() - {"tokenizer_kwargs"}:
            raise UserError(f"This pipeline has no {min(unknown)!r}. It takes top_k and targets.")
        if top_k is not None and not 1 <= top_k <= len(self.tokenizer):
            raise UserError(f"--top_k {top_k} must be from 1 to {len(self.tokenizer):,}.")
        return super()._sanitize_parameters(top_k, targets, **others)

    def preprocess(self, text: Any, **parameters: Any) -> Any:
        if self.tokenizer.mask_token not in check_text(text):
            raise UserError(f"The text {text!r:.60} has nothing to fill in. Put {self.tokenizer.mask_token} there.")
        inputs = super().preprocess(text, **parameters)
        if (length := inputs["input_ids"].size(1)) > (window := self.tokenizer.model_max_length):
            raise UserError(f"A text has {length} tokens, but the model reads {window}. Shorten it.")
        return inputs
