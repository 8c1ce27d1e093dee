"""Converting whole encoders: ELMo's published files, and BERT and GPT-2 between the stock classes and ours."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import BertForMaskedLM, BertForPreTraining, GPT2LMHeadModel, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnConfig
from hf_reprlearn.modeling.language_modeling import PRETRAINING
from hf_reprlearn.models.bert import PackedBertConfig, convert_bert
from hf_reprlearn.models.elmo import ElmoConfig
from hf_reprlearn.models.elmo.convert_elmo import read_options, read_weights
from hf_reprlearn.models.gpt import PackedGptConfig, convert_gpt
from hf_reprlearn.tasks.language_modeling.task import SAVED_AS
from hf_reprlearn.tasks.loading import load_config, load_model, load_tokenizer, loading, quiet_loading
from hf_reprlearn.tasks.registry import task_name
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)

MODEL_TYPES = ("elmo", "bert", "gpt", "stock")
_STOCK_TYPES = {"bert": "bert", "gpt": "gpt2"}
_TO_STOCK = {PackedBertConfig: convert_bert.to_stock, PackedGptConfig: convert_gpt.to_stock}


class Converted(NamedTuple):
    """`format` is what the source was."""

    format: str
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase


def is_elmo_folder(source: str) -> bool:
    folder = Path(source).expanduser()
    has_files = any(folder.glob("*options.json")) or any(folder.glob("*.hdf5"))
    return has_files and not (folder / "config.json").exists()


def convert_model(source: str, model_type: str, revision: str | None) -> Converted:
    if model_type == "elmo":
        return _from_elmo(Path(source).expanduser())
    config = load_config(source, revision=revision)
    if (task := task_name(config)) and task not in PRETRAINING:
        logger.warning("Only the encoder of %s is converted, and not its head for %s.", source, task)
    if model_type == "stock":
        return _to_stock(source, config, revision)
    if config.model_type != _STOCK_TYPES[model_type]:
        raise UserError(
            f"{source} is a {config.model_type} model, and --model_type {model_type} converts a stock "
            f"{_STOCK_TYPES[model_type]}. Any Hub encoder trains as it is, with --model_name_or_path."
        )
    tokenizer = load_tokenizer(source, config, needs_words=False, revision=revision)
    settings = ReprlearnConfig.pair_settings(tokenizer) | {"pad_token_id": tokenizer.pad_token_id}
    with loading(source), quiet_loading():
        stock = _load_stock(source, BertForPreTraining if model_type == "bert" else GPT2LMHeadModel, revision)
        model = (convert_bert if model_type == "bert" else convert_gpt).from_stock(stock, **settings)
    return Converted(config.model_type, _with_text_settings(model, config), tokenizer)


def _with_text_settings(model: PreTrainedModel, source: Any) -> PreTrainedModel:
    """Keep how training cut and masked its text, so that both twins are scored alike."""
    if settings := getattr(source, SAVED_AS, None):
        predicts_next = settings.get("next_sentence_prediction") and hasattr(model.config, "next_sentence_head")
        changed = {"next_sentence_prediction": bool(predicts_next)} if "next_sentence_prediction" in settings else {}
        setattr(model.config, SAVED_AS, settings | changed)
    return model


def _load_stock(source: str, model_class: Any, revision: str | None) -> PreTrainedModel:
    """Load as many of the heads of pretraining as the checkpoint has, whatever class its config names."""
    options = {"revision": revision, "dtype": torch.float32, "use_safetensors": True, "output_loading_info": True}
    model, report = model_class.from_pretrained(source, **options)
    if any(name.startswith(model.base_model_prefix) and "pooler" not in name for name in report["missing_keys"]):
        raise UserError(f"{source} is damaged: it lacks {min(report['missing_keys'])}.")
    if any(name.startswith(("cls.predictions", "lm_head")) for name in report["missing_keys"]):
        return model.base_model
    return BertForMaskedLM.from_pretrained(source, **options)[0] if report["missing_keys"] else model


def _to_stock(source: str, config: Any, revision: str | None) -> Converted:
    if type(config) not in _TO_STOCK:
        raise UserError(f"{source} is a {config.model_type} model. Only our BERT and GPT have a stock twin.")
    if config.task is None:
        with loading(source):
            model = config.auto_classes["AutoModel"].from_pretrained(source, revision=revision)
    else:
        model = load_model(source, device="cpu", revision=revision).model
    tokenizer = load_tokenizer(source, config, needs_words=False, revision=revision)
    return Converted(config.model_type, _with_text_settings(_TO_STOCK[type(config)](model), config), tokenizer)


def _from_elmo(folder: Path) -> Converted:
    options, weights = (sorted(folder.glob(pattern)) for pattern in ("*options.json", "*weights*.hdf5"))
    if len(options) != 1 or len(weights) != 1:
        raise UserError(
            f"{folder} must be a folder with one *options.json and one *weights.hdf5, but has {len(options)} and "
            f"{len(weights)}."
        )
    shape, word_width = read_options(options[0])
    tokenizer = WordTokenizer.from_words(["<S>", "</S>"], characters=True)  # the encoder reads only characters
    tokenizer.init_kwargs["word_width"] = word_width
    return Converted("elmo", read_weights(weights[0], ElmoConfig.for_tokenizer(tokenizer, **shape)), tokenizer)
