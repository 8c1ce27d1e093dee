"""What `reprlearn convert` asks of this architecture."""

from collections.abc import Callable

from transformers import GPT2LMHeadModel, PreTrainedModel

from hf_reprlearn.models.gpt.convert_gpt import from_stock, to_stock

__all__ = ["STOCK_TYPE", "from_stock", "load_stock", "to_stock"]

STOCK_TYPE = "gpt2"


def load_stock(load: Callable[[type], tuple[PreTrainedModel, list[str]]]) -> PreTrainedModel:
    """Load the heads of pretraining that a checkpoint has. `load` returns a model of a class, and its missing keys."""
    model, missing = load(GPT2LMHeadModel)
    return model.base_model if missing else model
