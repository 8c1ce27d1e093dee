"""Converting whole encoders: from a stock class or published files to our architectures, and back to stock.

An architecture takes part by having a `converter` module in its folder. For a stock twin, that module has `STOCK_TYPE`,
`load_stock(load)`, `from_stock(stock, **settings)` and `to_stock(model)`. For published files it has
`is_published(folder)` and `from_published(folder)`.
"""

import importlib
import importlib.util
import logging
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.registry import ARCHITECTURES, PREFIX
from hf_reprlearn.tasks.loading import load_config, load_model, load_tokenizer, loading, quiet_loading
from hf_reprlearn.tasks.registry import task_name
from hf_reprlearn.tasks.text_runner import TEXT_SETTINGS

logger = logging.getLogger(__name__)

STOCK = "stock"


class Converted(NamedTuple):
    """A converted model with its tokenizer. `format` names what the source was."""

    format: str
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase


def _converters() -> dict[str, ModuleType]:
    """Return the `converter` module of each registered architecture that has one, by its short name."""
    found = {}
    for model_type, architecture in ARCHITECTURES.items():
        package = architecture.config_class.__module__.rpartition(".")[0]
        if package and importlib.util.find_spec(f"{package}.converter"):
            found[model_type.removeprefix(PREFIX)] = importlib.import_module(f"{package}.converter")
    return found


def model_types() -> list[str]:
    """Return the values that `--model_type` may have."""
    return [*_converters(), STOCK]


def published_type(source: str) -> str | None:
    """Name the architecture whose published files are in the folder `source`, if any."""
    readers = {name: each for name, each in _converters().items() if hasattr(each, "is_published")}
    return next((name for name, each in readers.items() if each.is_published(Path(source))), None)


def convert_encoder(source: str, model_type: str, revision: str | None) -> Converted:
    """Convert the encoder in `source`, with the heads of its pretraining, to one of `model_types`."""
    converter: Any = _converters().get(model_type)
    if hasattr(converter, "from_published"):
        return Converted(model_type, *converter.from_published(Path(source)))
    config = load_config(source, revision=revision)
    if model_type == STOCK:
        model = _to_stock(source, config, revision)
        tokenizer = load_tokenizer(source, config, needs_words=False, revision=revision)
    else:
        if config.model_type != converter.STOCK_TYPE:
            raise UserError(
                f"{source} is a {config.model_type} model, and --model_type {model_type} converts a stock "
                f"{converter.STOCK_TYPE}. Any Hub encoder trains as it is, with --model_name_or_path."
            )
        tokenizer = load_tokenizer(source, config, needs_words=False, revision=revision)
        settings = ReprlearnConfig.pair_settings(tokenizer) | {"pad_token_id": tokenizer.pad_token_id}
        with loading(source), quiet_loading():
            model = converter.from_stock(converter.load_stock(partial(_load_stock, source, revision)), **settings)
    made = PreTrainedConfig(architectures=[type(model).__name__], task=getattr(model.config, "task", None))
    if (task := task_name(config)) and task != task_name(made):
        logger.warning("Only the encoder of %s is converted, and not its head for %s.", source, task)
    _copy_text_settings(config, model.config)
    return Converted(config.model_type, model, tokenizer)


def _copy_text_settings(source: PreTrainedConfig, target: PreTrainedConfig) -> None:
    """Keep how training cut and masked its text, so that the original and the converted model are scored alike."""
    if settings := getattr(source, TEXT_SETTINGS, None):
        predicts_next = settings.get("next_sentence_prediction") and hasattr(target, "next_sentence_head")
        changed = {"next_sentence_prediction": bool(predicts_next)} if "next_sentence_prediction" in settings else {}
        setattr(target, TEXT_SETTINGS, settings | changed)


def _load_stock(source: str, revision: str | None, model_class: Any) -> tuple[PreTrainedModel, list[str]]:
    """Load a checkpoint as this class, whatever class its config names. Also return the head weights that it lacks."""
    options = {"revision": revision, "dtype": torch.float32, "use_safetensors": True, "output_loading_info": True}
    model, report = model_class.from_pretrained(source, **options)
    if any(name.startswith(model.base_model_prefix) and "pooler" not in name for name in report["missing_keys"]):
        raise UserError(f"{source} is damaged: it lacks {min(report['missing_keys'])}.")
    return model, list(report["missing_keys"])


def _to_stock(source: str, config: Any, revision: str | None) -> PreTrainedModel:
    twins = {PREFIX + name: each for name, each in _converters().items() if hasattr(each, "to_stock")}
    if config.model_type not in twins:
        raise UserError(f"{source} is a {config.model_type} model. Only {' and '.join(twins)} have a stock twin.")
    if config.task is None:
        with loading(source):
            model = AutoModel.from_pretrained(source, revision=revision, use_safetensors=True)
    else:
        model = load_model(source, device="cpu", revision=revision).model
    return twins[config.model_type].to_stock(model)
