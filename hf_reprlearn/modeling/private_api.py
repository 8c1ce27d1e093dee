"""Every use that the models make of a private name of transformers. Check these first after an upgrade."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor
from torch.nn import functional
from transformers import GenerationConfig, GenerationMixin, PreTrainedModel
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.utils import cached_file

from hf_reprlearn.errors import UserError
from hf_reprlearn.nn.checkpointing import CheckpointedLayers
from hf_reprlearn.nn.multi_head import MultiHeadAttention
from hf_reprlearn.ops.shortlist import shortlist

_LOAD_STATUSES = {"UNEXPECTED", "MISSING", "MISMATCH", "CONVERSION"}


class OwnCacheGenerationMixin(GenerationMixin):
    """`generate` for a model that creates its own `DecoderCache`, in place of the stock `DynamicCache`."""

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def _prepare_position_ids_for_generation(self, *args: Any, **kwargs: Any) -> None:
        """The model counts positions from the mask. Given ones would be searched for the starts of further texts."""


class ShortlistGenerationMixin(OwnCacheGenerationMixin):
    """Speeds up beam search on a CPU: the stock step sorts only a shortlist of each beam's best tokens."""

    def _get_top_k_continuations(self, accumulated_log_probs: Tensor, **step: Any) -> tuple[Tensor, Tensor, Tensor]:
        if step["do_sample"] or not accumulated_log_probs.is_cpu:
            return super()._get_top_k_continuations(accumulated_log_probs, **step)
        batch_size, place = step["batch_size"], step["cur_len"]
        of_beams = accumulated_log_probs.view(batch_size * step["num_beams"], -1)
        tokens = shortlist(of_beams, step["beams_to_keep"])
        if "vocab_size" in step:  # later releases read it off the scores
            step["vocab_size"] = tokens.size(1)
        scores, texts, beams = super()._get_top_k_continuations(of_beams.gather(1, tokens).view(batch_size, -1), **step)
        texts[:, :, place] = tokens[beams[:, :, place - step["decoder_prompt_len"]], texts[:, :, place]]
        return scores, texts, beams


def generation_defaults() -> dict[str, Any]:
    """Return what `generate` takes for the options that neither the call nor the model sets."""
    return GenerationConfig._get_default_generation_params()


class _KernelChoiceMixin:
    """Lets `attn_implementation` choose the kernel of every `MultiHeadAttention`. It comes before the base."""

    def post_init(self) -> None:
        super().post_init()  # type: ignore[misc]
        self._choose_kernel()

    def set_attn_implementation(self, *args: Any, **kwargs: Any) -> None:
        super().set_attn_implementation(*args, **kwargs)  # type: ignore[misc]
        self._choose_kernel()

    def _choose_kernel(self: Any) -> None:
        for module in self.modules():
            if isinstance(module, MultiHeadAttention):
                module.fused = attention_implementation(self) != "eager"


class AnyAttentionMixin(_KernelChoiceMixin):
    """Accepts every `attn_implementation`, for a model whose stock backbone accepts or refuses it itself."""

    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = _supports_attention_backend = True


class StackAttentionMixin(_KernelChoiceMixin):
    """Tells transformers the kernels of a `TransformerStack`, and that its layers are the units to place or shard."""

    _supports_sdpa = True
    _no_split_modules = ["TransformerLayer"]

    def _check_and_adjust_attn_implementation(self, attn_implementation: str | None, *args: Any, **kwargs: Any) -> str:
        if attn_implementation not in (None, "sdpa", "eager"):
            raise UserError(
                f'Specified `attn_implementation="{attn_implementation}"` is not supported by {type(self).__name__}; '
                "choose from sdpa, eager."
            )
        return attn_implementation or "sdpa"


class AttentionWeightsConfigMixin:
    """Allows `output_attentions` under any `attn_implementation`, for a model that leaves its kernel to give them."""

    @property
    def output_attentions(self) -> bool:
        return self._output_attentions

    @output_attentions.setter
    def output_attentions(self, value: bool) -> None:
        self._output_attentions = value

    def validate_output_attentions(self) -> None:
        pass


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


def register_as_causal(model_class: type) -> None:
    """Add a class to those whose labels `Trainer` shifts under label smoothing. It knows them by name."""
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[f"{model_class.__module__}.{model_class.__name__}"] = model_class.__name__


def shifted_for_label_smoothing(logits: Tensor) -> Any:
    """Return causal logits to the caller of a `__getitem__`, shifted if it is a `LabelSmoother` that will not shift.

    That happens behind a wrapper that hides the name of the model's class, as the one of `torch.compile` does.
    """
    caller = sys._getframe(2)
    is_smoother = caller.f_code.co_qualname == "LabelSmoother.__call__"
    return _ShiftedLogits(logits) if is_smoother and not caller.f_locals["shift_labels"] else logits


class _ShiftedLogits:
    """Its `log_softmax` at each token is that of the token before. At the first it is 0, which adds no loss."""

    def __init__(self, logits: Tensor) -> None:
        self.logits = logits

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        if function is not functional.log_softmax:
            return NotImplemented
        return functional.pad(function(args[0].logits[:, :-1], *args[1:], **kwargs or {}), (0, 0, 1, 0))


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


@contextmanager
def hiding_load_report(*expected: str) -> Iterator[None]:
    """Hide the table of weights that `from_pretrained` logs, if it has no status but the `expected` ones."""

    def is_shown(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        return "LOAD REPORT" not in message or any(status in message for status in _LOAD_STATUSES.difference(expected))

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(is_shown)
    try:
        yield
    finally:
        logger.removeFilter(is_shown)
