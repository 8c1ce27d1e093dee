"""The stock pipelines of language models, with streaming, and with a clear error for what a model cannot take."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from transformers import FillMaskPipeline, TextGenerationPipeline

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import field_types, option
from hf_reprlearn.runtime.parameters import check_names
from hf_reprlearn.runtime.search import SearchParameters, check_ranges, one_line
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.tasks.generation import GENERATE_ARGUMENTS
from hf_reprlearn.tasks.language_modeling.search_errors import reporting_bad_settings
from hf_reprlearn.tasks.pipeline import StockPipeline
from hf_reprlearn.tasks.writers import PLAIN, line_writer

_USUAL_NEW_TOKENS = 256  # as in the stock pipeline
_CUTTING = {"truncation", "max_length", "padding", "handle_long_generation", "tokenizer_encode_kwargs"}
_OF_GENERATE = GENERATE_ARGUMENTS.union(
    ("generation_config", "tokenizer", "prefix_length", "assistant_model", "assistant_tokenizer")
)


@dataclass(frozen=True, kw_only=True)
class GenerationParameters(SearchParameters):
    """Continuing a text."""

    num_return_sequences: int | None = option("Give so many continuations or translations.")


@dataclass(frozen=True, kw_only=True)
class MaskParameters:
    """Filling in a mask token."""

    top_k: int | None = option("Give so many tokens, labels or answers. In writing text, draw from so many tokens.")


def _plain(found: list[dict[str, str]]) -> str:
    return "\n".join(one_line(each["generated_text"]) for each in found)


class _CutPrompt(str):
    """A prompt that the model read only in part. The stock steps hand the prompt on, and no other mark."""


class GenerationPipeline(StockPipeline, TextGenerationPipeline):
    """Continues texts, as the stock `text-generation` pipeline does, whose other parameters it takes too.

    A text gives a list of `{"generated_text"}`. Without a limit on the length, generation stops at the latest where the
    model's positions end. A prompt is cut only if the call asks for that, and its results then have
    `"truncated": True`.

    Keyword Args:
        num_return_sequences (int): The number of continuations of each text.
        num_beams (int): The width of the beam search.
        length_penalty (float): The power of the length by which a beam's score is divided. Higher favours longer texts.
        max_new_tokens (int): The most tokens to write.
        min_new_tokens (int): The fewest tokens to write.
        repetition_penalty (float): Above 1 makes tokens that have occurred less likely.
        no_repeat_ngram_size (int): Never repeat an n-gram of this size.
        do_sample (bool): Draw each token at random.
        temperature (float): What the logits are divided by in sampling.
        top_k (int): Draw only from this many of the likeliest tokens.
        top_p (float): Draw only from the likeliest tokens whose probabilities add up to this.
    """

    parameters_class = GenerationParameters
    writers = {**StockPipeline.writers, PLAIN: line_writer(_plain)}

    def check_model_arguments(self, arguments: dict[str, Any]) -> None:
        check_names(arguments, field_types(GenerationParameters), _OF_GENERATE)
        check_ranges({**self.defaults, **arguments})

    def preprocess(self, item: Any, **parameters: Any) -> Any:
        item = check_text(item) if isinstance(item, str | Mapping) else item
        whole = super().preprocess(item, **{name: parameters[name] for name in parameters.keys() - _CUTTING})
        if not any(parameters.get(name) for name in _CUTTING - {"max_length"}):
            return whole  # with `max_length` alone, the tokenizer would cut the prompt unasked
        inputs = super().preprocess(item, **parameters)
        if isinstance(item, str) and inputs["input_ids"].size(1) < whole["input_ids"].size(1):
            inputs["prompt_text"] = _CutPrompt(item)
        return inputs

    def postprocess(self, result: Any, **parameters: Any) -> Any:
        mark = {"truncated": True} if isinstance(result["prompt_text"], _CutPrompt) else {}
        return [each | mark for each in super().postprocess(result, **parameters)]

    def run_model(self, inputs: Any, **search: Any) -> Any:
        if positions := getattr(self.model.config, "max_position_embeddings", None):
            length, asked = max(inputs["input_ids"].size(1), 1), {**self.defaults, **search}
            if length + (asked.get("max_new_tokens") or 1) > positions:
                fewer = f", or give a --max_new_tokens of at most {positions - length}" if length < positions else ""
                raise UserError(
                    f"The model has {positions} positions, and a text has {length} tokens. Shorten it{fewer}."
                )
            usual = self.model.generation_config.max_new_tokens or _USUAL_NEW_TOKENS
            if not asked.keys() & {"max_new_tokens", "max_length", "generation_config"} and length + usual > positions:
                search["max_new_tokens"] = positions - length
        with reporting_bad_settings():
            return super().run_model(inputs, **search)


class MaskPipeline(StockPipeline, FillMaskPipeline):
    """Finds the likeliest tokens for each mask token of a text, as the stock `fill-mask` pipeline does.

    It also takes that pipeline's `targets` and `tokenizer_kwargs`.

    Keyword Args:
        top_k (int): The number of tokens to return for each mask.
    """

    parameters_class = MaskParameters

    def check_parameters(self, given: dict[str, Any]) -> None:
        check_names(given, ("top_k", "targets"), ["tokenizer_kwargs"])
        if (top_k := given.get("top_k")) is not None and not 1 <= top_k <= len(self.tokenizer):
            raise UserError(f"--top_k {top_k} must be from 1 to {len(self.tokenizer):,}.")

    def preprocess(self, item: Any, **parameters: Any) -> Any:
        if self.tokenizer.mask_token not in check_text(item):
            raise UserError(f"The text {item!r:.60} has nothing to fill in. Put {self.tokenizer.mask_token} there.")
        inputs = super().preprocess(item, **parameters)
        if (length := inputs["input_ids"].size(1)) > (window := self.tokenizer.model_max_length):
            raise UserError(f"A text has {length} tokens, but the model reads {window}. Shorten it.")
        return inputs
