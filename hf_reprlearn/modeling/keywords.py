"""Checking the keywords of `from_pretrained` and `forward`, so that each is either used or refused."""

import dataclasses
import difflib
from collections.abc import Collection, Mapping
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.sharing.credentials import refuse_misnamed_token

LOADING_OPTIONS = frozenset(
    {
        *("token", "revision", "subfolder", "variant", "cache_dir", "force_download", "local_files_only", "proxies"),
        *("trust_remote_code", "code_revision", "use_safetensors", "weights_only", "ignore_mismatched_sizes"),
        *("dtype", "torch_dtype", "attn_implementation", "quantization_config", "key_mapping", "low_cpu_mem_usage"),
        *("device_map", "max_memory", "offload_folder", "offload_buffers", "use_kernels"),
    }
)
"""The arguments of transformers' `from_pretrained` that choose the files, and how their weights are held."""

IGNORABLE_INPUTS = frozenset(
    {
        *("token_type_ids", "char_ids", "piece_ids", "attribute_ids", "ngram_ids", "word_ids", "word_numbers"),
        *("special_tokens_mask", "offset_mapping", "overflow_to_sample_mapping", "length"),
        *("output_attentions", "output_hidden_states", "use_cache", "return_dict", "num_items_in_batch"),
        "tokenizer",  # which `generate` needs for `stop_strings`, and passes on
    }
)
"""What any `forward` may be given without using it: the outputs of tokenizers, and requests for optional outputs."""

_UNDECLARED_FIELDS = ("num_labels", "output_attentions", "attn_implementation", "torch_dtype", "name_or_path")

# transformers' example scripts note the task in every config that they load.
_NOTES = ("finetuning_task",)

# Our fields, each with the names that stock configs give it.
_STOCK_NAMES = {
    "hidden_size": ("n_embd", "d_model", "dim"),
    "num_hidden_layers": ("n_layer", "n_layers", "num_layers", "encoder_layers"),
    "num_decoder_layers": ("decoder_layers",),
    "num_attention_heads": ("n_head", "n_heads", "num_heads", "encoder_attention_heads", "decoder_attention_heads"),
    "intermediate_size": ("n_inner", "d_ff", "hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"),
    "hidden_act": ("activation_function", "activation"),
    "layer_norm_eps": ("layer_norm_epsilon",),
    "num_learned_positions": ("n_positions", "n_ctx", "max_position_embeddings"),
    "dropout": ("resid_pdrop", "embd_pdrop", "hidden_dropout_prob", "dropout_rate"),
    "attention_dropout": ("attn_pdrop", "attention_probs_dropout_prob"),
}


def config_fields(config_class: Any) -> set[str]:
    """Name the keywords that a config class has a use for."""
    return {
        *(field.name for field in dataclasses.fields(config_class)),
        *_UNDECLARED_FIELDS,
        *config_class.settings_fields(),
    }


def meant_as_fields(config_class: Any, keywords: Collection[str]) -> list[str]:
    """Select the keywords that are a field of a config class, a slip of the pen for one, or a stock name of one."""
    fields = config_fields(config_class)
    names = [*fields, *(name for field in fields for name in _STOCK_NAMES.get(field, ()))]
    return [keyword for keyword in keywords if difflib.get_close_matches(keyword, names, cutoff=0.9)]


def refuse_unknown_fields(config_class: Any, keywords: Collection[str]) -> None:
    """Refuse a keyword that is no field of a config class. A stock config would keep it, to no effect."""
    fields = config_fields(config_class)
    for ours in fields.intersection(_STOCK_NAMES):
        for name in set(keywords).intersection(_STOCK_NAMES[ours]) - fields:
            raise UserError(f"`{name}` is not a field of {config_class.__name__}, which calls it `{ours}`.")
    refuse_unknown(keywords, {*fields, *_NOTES}, f"a field of {config_class.__name__}")


def refuse_unknown(keywords: Collection[str], known: Collection[str], expected: str) -> None:
    """Refuse a keyword that is not `known`. The message leaves out its value, which may be a secret.

    Args:
        keywords: The names that a caller passed.
        known: The names that have a use.
        expected: What those are, to complete the sentence "`name` is not ...".
    """
    refuse_misnamed_token(keywords)
    for name in keywords:
        if name not in known:
            raise UserError(f"`{name}` is not {expected}.{suggestion(name, known) or ' Leave it out.'}")


def refuse_unused(model: object, arguments: Mapping[str, Any]) -> None:
    """Refuse the `**kwargs` that a model's `forward` has no use for, unless they are None or `IGNORABLE_INPUTS`."""
    for name, value in arguments.items():
        if value is not None and name not in IGNORABLE_INPUTS:
            raise UserError(f"{type(model).__name__} has no use for `{name}`. Leave it out.")
