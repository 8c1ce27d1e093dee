"""A Hub encoder under its own head for whole texts, which then needs nothing of ours to load."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from hf_reprlearn.data.labels.renaming import RENAME_ADVICE
from hf_reprlearn.modeling.base import label_names
from hf_reprlearn.modeling.growing import grown_labels, inherit_labels, label_settings, report_labels
from hf_reprlearn.modeling.language_modeling import CAUSAL, MASKED
from hf_reprlearn.tasks.loading import quiet_loading

logger = logging.getLogger(__name__)

_ATTENTION_DROPOUT_NAMES = ("attention_probs_dropout_prob", "attention_dropout", "attn_pdrop")


def attention_dropout_field(config: PreTrainedConfig) -> str | None:
    """Name the field that the recipe key `attention_dropout` stands for. Torch's fused attention on a CPU needs a 0."""
    return next((name for name in _ATTENTION_DROPOUT_NAMES if hasattr(config, name)), None)


def stock_objective(config: PreTrainedConfig) -> str | None:
    """Name the task by which a stock architecture was pretrained. BERT has a causal class too, but is no such model."""
    if type(config) in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False):
        return MASKED
    return CAUSAL if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and config.model_type != "xlnet" else None


def has_head(config: PreTrainedConfig, auto_class: Any) -> bool:
    return any(name.endswith(auto_class.__name__.removeprefix("AutoModel")) for name in config.architectures or ())


def load_with_stock_head(
    source: str,
    auto_class: Any,
    config: PreTrainedConfig,
    tokenizer: PreTrainedTokenizerBase,
    labels: Sequence[str],
    settings: dict[str, Any],
    hub_options: dict[str, Any],
    grow: bool,
) -> tuple[PreTrainedModel, bool]:
    """Keep a head that has or can gain these labels, and say if it did. Any other is replaced, even if it would fit."""
    had_head, known = has_head(config, auto_class), label_names(config)
    grown = grown_labels(known, labels, grow)
    keeps = had_head and grown is not None and config.problem_type in (None, settings.get("problem_type"))
    config.update(settings | {"pad_token_id": tokenizer.pad_token_id})
    if not keeps:
        config.update(label_settings(labels))
    options = {"dtype": torch.float32, "use_safetensors": True, "ignore_mismatched_sizes": True, **hub_options}
    with quiet_loading():
        model, report = auto_class.from_pretrained(source, config=config, output_loading_info=True, **options)
    prefix = f"{model.base_model_prefix}."
    unfit = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if unfit := sorted(key for key in unfit if key.startswith(prefix) and "pooler" not in key):
        raise ValueError(f"its weights do not fit its config at {', '.join(unfit[:3])}.")
    if report["missing_keys"] and auto_class in (AutoModelForCausalLM, AutoModelForMaskedLM):
        logger.warning("%s was saved without the head that predicts words, so that starts from scratch.", source)
    if had_head and not keeps:
        logger.warning(
            "The head of %s does not fit this run's labels, so a new one is trained. %s", source, RENAME_ADVICE
        )
        fresh = auto_class.from_config(config, trust_remote_code=hub_options["trust_remote_code"])
        fresh.base_model.load_state_dict(model.base_model.state_dict())
        model = fresh
    elif keeps and grown and grown != known:
        model.config.update(label_settings(grown))
        weights = model.state_dict()
        model = auto_class.from_config(model.config, trust_remote_code=hub_options["trust_remote_code"])
        inherit_labels(model, weights, known, grown, config.problem_type)
    if keeps and labels:
        report_labels(source, known, labels)
    if Path(source).is_dir():
        model.config.name_or_path = ""
    return model, keeps
