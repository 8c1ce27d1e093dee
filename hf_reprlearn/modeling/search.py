"""Our own search as the loop of `generate`, which still checks the options and runs the encoder."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteria, StoppingCriteriaList
from transformers.utils import ModelOutput

from hf_reprlearn.modeling.private_api import generation_defaults
from hf_reprlearn.nn.decoding import DecoderCache
from hf_reprlearn.nn.transformer_steps import TransformerSteps, is_unchanged
from hf_reprlearn.ops.dense import without_fast_linear
from hf_reprlearn.ops.search import Remaining, Rules, Steps, search

_KNOWN = {
    *("inputs", "input_ids", "inputs_embeds", "attention_mask"),
    *("bos_token_id", "decoder_start_token_id", "eos_token_id", "pad_token_id"),
    *("num_beams", "num_return_sequences", "length_penalty", "early_stopping", "max_length", "max_new_tokens"),
    *("min_length", "min_new_tokens", "repetition_penalty", "no_repeat_ngram_size"),  # which treat each row alone
    *("transformers_version", "_from_model_config"),
}
_STEPS_BETWEEN_WAITS = 4  # on an accelerator


class LengthLimits(StoppingCriteria):
    """Ends each translation at its own limit, so that it does not depend on which others share its batch."""

    def __init__(self, limits: Tensor) -> None:
        self.limits = limits

    def __call__(self, input_ids: Tensor, scores: Any, **kwargs: Any) -> Tensor:
        return (input_ids.size(1) > self.limits).repeat_interleave(len(input_ids) // len(self.limits))


def knows_options(saved: GenerationConfig, given: Mapping[str, Any]) -> bool:
    """Whether `search_loop` does all that these arguments of `generate` and the model's own settings ask for."""
    options, defaults = saved.to_dict() | dict(given), generation_defaults()
    if options.get("synced_gpus") is None:  # then `generate` finds out whether the processes must keep in step
        options["synced_gpus"] = torch.distributed.is_available() and torch.distributed.is_initialized()
    criteria = options.pop("stopping_criteria", None) or ()
    if any(type(each) is not LengthLimits or options["eos_token_id"] is None for each in criteria):
        return False
    others = {name: value for name, value in options.items() if name not in _KNOWN and value is not None}
    return all(isinstance(value, int | float) and value == defaults.get(name, False) for name, value in others.items())


def is_self_contained(model: Any, options: Mapping[str, Any]) -> bool:
    """Whether `generate` will run `TransformerSteps` on a CPU, and no hook or wrapper. Then threads can share it."""
    others = {name: value for name, value in options.items() if name != "fast_search"}
    if not (options.get("fast_search") and getattr(type(model), "has_fast_search", False)):
        return False
    is_plain = model.device.type == "cpu" and not torch.is_autocast_enabled("cpu")
    is_plain = is_plain and all(map(is_unchanged, model.modules())) and knows_options(model.generation_config, others)
    return is_plain and TransformerSteps.suits(model.decoder, options["num_beams"])


class ForwardSteps:
    """The `Steps` of any encoder-decoder with a `DecoderCache`, by calls of the model. Each beam has a row."""

    def __init__(self, model: Any, encoded: ModelOutput, mask: Tensor, num_beams: int) -> None:
        self.model, self.encoded, self.mask, self.num_beams = model, encoded, mask, num_beams
        self.cache: Any = None

    def read(self, tokens: Tensor) -> Tensor:
        inputs = {"encoder_outputs": self.encoded, "attention_mask": self.mask, "cache": self.cache}
        outputs = self.model(decoder_input_ids=tokens.reshape(-1, 1), **inputs, use_cache=True, return_dict=True)
        self.cache = outputs.cache
        return outputs.logits.to(tokens.device).view(*tokens.shape, -1)

    def follow(self, parents: Tensor) -> None:
        firsts = torch.arange(0, parents.numel(), self.num_beams, device=parents.device)
        self.cache.reorder_cache((firsts[:, None] + parents).flatten())

    def keep(self, remaining: Remaining) -> None:
        total, cache = len(self.mask), self.cache
        rows = remaining.compact(torch.arange(total, device=remaining.movers.device).view(-1, self.num_beams))

        def kept(values: Tensor) -> Tensor:
            copies = total // len(values)  # the beams of a text, and equal texts, may share a row
            return values.index_select(0, (rows.flatten() if copies == 1 else rows[:, 0] // copies).to(values.device))

        self.cache = DecoderCache(cache.length, [*map(kept, cache.of_target)], [*map(kept, cache.of_source)])
        tensors = {name: kept(values) for name, values in self.encoded.items() if isinstance(values, Tensor)}
        self.encoded, self.mask = type(self.encoded)(**tensors), kept(self.mask)


def search_loop(
    model: Any,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    generation_config: GenerationConfig,
    **model_kwargs: Any,
) -> Tensor:
    """The `custom_generate` for a model with `search_steps`, and for options that `knows_options` accepts."""
    config, beams, device = generation_config, generation_config.num_beams, input_ids.device
    starts, max_tokens = input_ids[::beams, 0], config.max_length - 1
    limits = torch.full_like(starts, max_tokens)
    for criterion in stopping_criteria:
        if isinstance(criterion, LengthLimits):
            limits = limits.minimum(criterion.limits)
    ends = [] if config.eos_token_id is None else torch.as_tensor(config.eos_token_id).flatten().tolist()
    fill_id = config.pad_token_id
    if fill_id is None or (fill_id == 0 and beams > 1):  # the stock beam search takes an id of 0 for none
        fill_id = ends[0] if ends else 0
    end_ids = torch.tensor(ends, dtype=torch.long).to(device, non_blocking=True)
    ranking = beams, config.length_penalty, config.early_stopping
    rules = Rules(*ranking, max_tokens, end_ids, int(fill_id), logits_processor or None)

    steps: Steps = model.search_steps(model_kwargs["encoder_outputs"], model_kwargs.get("attention_mask"), beams)
    has_room = max_tokens <= getattr(model.config, "max_position_embeddings", max_tokens)  # for steps after the end
    with nullcontext() if isinstance(steps, ForwardSteps) else without_fast_linear():
        found = search(steps, starts, limits, rules, _STEPS_BETWEEN_WAITS if has_room and not starts.is_cpu else 1)
    wanted = config.num_return_sequences
    return found.tokens[:, :wanted, : 1 + int(found.lengths[:, :wanted].max())].flatten(0, 1)
