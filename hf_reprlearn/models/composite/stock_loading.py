"""Loading a stock checkpoint's encoder, and what its tokenizer and its head have to tell a composite model."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_TEXT_ENCODING_MAPPING,
    MODEL_MAPPING,
    AutoConfig,
    AutoModel,
    AutoModelForTextEncoding,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from hf_reprlearn.modeling.keywords import LOADING_OPTIONS, refuse_unknown
from hf_reprlearn.modeling.pickled_weights import explaining_pickled_weights
from hf_reprlearn.modeling.private_api import hiding_load_report, optional_file
from hf_reprlearn.modeling.registry import PREFIX
from hf_reprlearn.sharing.credentials import remove_credentials

Source = str | os.PathLike[str]

_HUB_OPTIONS = ("token", "revision", "subfolder", "cache_dir", "force_download", "local_files_only", "proxies")
_VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "tokenizer_config.json")


def hub_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Select the options that say where a checkpoint's files are."""
    return {name: options[name] for name in _HUB_OPTIONS if options.get(name) is not None}


def backbone_builder(config: PreTrainedConfig) -> tuple[Any, dict[str, Any]]:
    """Return the Auto class and arguments that build only what makes token vectors: no pooler, and no T5 decoder."""
    auto_class, mapping = AutoModel, MODEL_MAPPING
    if type(config) in MODEL_FOR_TEXT_ENCODING_MAPPING:
        auto_class, mapping = AutoModelForTextEncoding, MODEL_FOR_TEXT_ENCODING_MAPPING
    model_class = mapping.get(type(config), None)
    has_pooler = isinstance(model_class, type) and "add_pooling_layer" in inspect.signature(model_class).parameters
    return auto_class, {"add_pooling_layer": False} if has_pooler else {}


def load_backbone(
    source: Source, options: dict[str, Any], encoder_kwargs: dict[str, Any], own_fields: set[str]
) -> PreTrainedModel:
    """Load a stock encoder without its head. An unknown name in `options` is refused before the weights are fetched."""
    arguments = options | encoder_kwargs
    dtype = arguments.pop("torch_dtype", torch.float32)
    arguments = {"dtype": dtype, "use_safetensors": True} | arguments
    config = arguments.get("config") or AutoConfig.from_pretrained(source, **arguments)
    known = {*LOADING_OPTIONS, *own_fields, *config.to_dict(), *config.attribute_map}
    refuse_unknown(options, known, f"a loading option, or a field of CompositeConfig or {type(config).__name__}")
    auto_class, shape = backbone_builder(config)
    with explaining_pickled_weights(source, arguments.get("subfolder", "")), hiding_load_report("UNEXPECTED"):
        backbone = auto_class.from_pretrained(source, **shape, **{"use_kernels": False} | arguments)
    remove_credentials(vars(backbone.config))
    if Path(source).is_dir():
        backbone.config.name_or_path = ""  # saved with the config, where a path has no business
    return backbone


def stock_config(source: Source, options: Mapping[str, Any]) -> PreTrainedConfig | None:
    """Return the config of a stock checkpoint, or the stock one among `options`. Ours, or none at all, gives None."""
    config, where = options.get("config") or source, hub_options(options)
    if isinstance(config, PreTrainedConfig):
        return None if config.model_type.startswith(PREFIX) else config
    if PreTrainedConfig.get_config_dict(config, **where)[0].get("model_type", PREFIX).startswith(PREFIX):
        return None
    return AutoConfig.from_pretrained(config, trust_remote_code=options.get("trust_remote_code"), **where)


def stock_tokenizer(source: Source, options: Mapping[str, Any]) -> PreTrainedTokenizerBase | None:
    """Return the tokenizer that lies beside a checkpoint, or None if there is none that can be loaded here."""
    where = hub_options(options)
    if not any(optional_file(source, name, **where) for name in _VOCABULARY_FILES):
        return None  # transformers would make up one that has only the special tokens
    try:
        return AutoTokenizer.from_pretrained(source, trust_remote_code=bool(options.get("trust_remote_code")), **where)
    except (ImportError, OSError, ValueError):
        return None
