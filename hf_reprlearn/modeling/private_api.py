"""Every use that the models make of a private name of transformers. Check these first after an upgrade."""

import os
from collections.abc import Callable
from typing import Any

from torch import Tensor
from transformers import GenerationMixin, PreTrainedModel
from transformers.utils import cached_file

from hf_reprlearn.nn.checkpointing import CheckpointedLayers
from hf_reprlearn.ops.shortlist import shortlist


class OwnCacheGenerationMixin(GenerationMixin):
    """`generate` for a model that creates its own `DecoderCache`, in place of the stock `DynamicCache`."""

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False


class ShortlistGenerationMixin(OwnCacheGenerationMixin):
    """Speeds up beam search on a CPU: the stock step sorts only a shortlist of each beam's best tokens."""

    def _get_top_k_continuations(self, accumulated_log_probs: Tensor, **step: Any) -> tuple[Tensor, Tensor, Tensor]:
        if step["do_sample"] or not accumulated_log_probs.is_cpu:
            return super()._get_top_k_continuations(accumulated_log_probs, **step)
        batch_size, place = step["batch_size"], step["cur_len"]
        of_beams = accumulated_log_probs.view(batch_size * step["num_beams"], -1)
        tokens = shortlist(of_beams, step["beams_to_keep"])
        scores, texts, beams = super()._get_top_k_continuations(of_beams.gather(1, tokens).view(batch_size, -1), **step)
        texts[:, :, place] = tokens[beams[:, :, place - step["decoder_prompt_len"]], texts[:, :, place]]
        return scores, texts, beams


class AnyAttentionMixin:
    """Accepts every `attn_implementation`, for a model whose stock backbone accepts or refuses it itself."""

    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = _supports_attention_backend = True


class CheckpointingMixin:
    """Hands the options of activation checkpointing to a model's `CheckpointedLayers`. It comes before the base."""

    supports_gradient_checkpointing = True

    def _set_gradient_checkpointing(
        self: Any, enable: bool = True, gradient_checkpointing_func: Callable[..., Any] | None = None, **options: Any
    ) -> None:
        if gradient_checkpointing_func is not None:
            options["gradient_checkpointing_func"] = gradient_checkpointing_func
        PreTrainedModel._set_gradient_checkpointing(self, enable, **options)
        for module in self.modules():
            if isinstance(module, CheckpointedLayers):
                module.checkpoint_function = gradient_checkpointing_func
                module.checkpoint_every = options.get("every_n_layers", 1)


def mark_initialized(model: PreTrainedModel) -> None:
    """Keep transformers from drawing a model's weights again when a head is put on it."""
    for module in model.modules():
        module._is_hf_initialized = True


def optional_file(source: str | os.PathLike[str], name: str, **hub_options: Any) -> str | None:
    """Return the local path of a file of a model's folder or Hub repo, or None if there is no such file."""
    return cached_file(source, name, _raise_exceptions_for_missing_entries=False, **hub_options)


def attention_implementation(model: Any) -> str:
    """Return what `set_attn_implementation` has set. transformers has no public getter."""
    return model.config._attn_implementation
