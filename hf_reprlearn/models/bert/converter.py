"""What `reprlearn convert` asks of this architecture."""

from collections.abc import Callable

from transformers import BertForMaskedLM, BertForPreTraining, PreTrainedModel

from hf_reprlearn.models.bert.convert_bert import from_stock, to_stock

__all__ = ["STOCK_TYPE", "from_stock", "load_stock", "to_stock"]

STOCK_TYPE = "bert"


def load_stock(load: Callable[[type], tuple[PreTrainedModel, list[str]]]) -> PreTrainedModel:
    """Load the heads of pretraining that a checkpoint has. `load` returns a model of a class, and its missing keys."""
    model, missing = load(BertForPreTraining)
    if any(name.startswith("cls.predictions") for name in missing):
        return model.base_model
    return load(BertForMaskedLM)[0] if missing else model
