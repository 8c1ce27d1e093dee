"""Between our GPT and the stock GPT-2, which keeps its matrices transposed, and queries, keys and values as one."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Model, PreTrainedModel

from hf_reprlearn.modeling.stock_layout import built_with, renamed, require_stock_shape
from hf_reprlearn.models.gpt.configuration_gpt import PackedGptConfig
from hf_reprlearn.models.gpt.modeling_gpt import PackedGptForCausalLM, PackedGptModel

STOCK_TYPE = "gpt2"

# Ours, and then the stock name.
_FIELDS = {
    "hidden_size": "n_embd",
    "num_hidden_layers": "n_layer",
    "num_attention_heads": "n_head",
    "intermediate_size": "n_inner",
    "hidden_act": "activation_function",
    "layer_norm_eps": "layer_norm_epsilon",
    "num_learned_positions": "n_positions",
    "dropout": "resid_pdrop",
    "attention_dropout": "attn_pdrop",
    **{name: name for name in ("vocab_size", "tie_word_embeddings", "pad_token_id", "bos_token_id", "eos_token_id")},
}
_ENCODER = {"embedder.input_ids": "wte", "stack.positions": "wpe", "stack.norm": "ln_f"}
_PARTS = ("query", "key", "value")
_LAYER = {
    "around_attention.norm": "ln_1",
    **{f"attention.{part}": f"attn.{part}" for part in _PARTS},
    "attention.output": "attn.c_proj",
    "around_feed_forward.norm": "ln_2",
    "feed_forward.0": "mlp.c_fc",
    "feed_forward.2": "mlp.c_proj",
}


def _modules(layers: int, has_head: bool) -> dict[str, str]:
    names = _ENCODER | {
        f"stack.layers.{depth}.{ours}": f"h.{depth}.{theirs}"
        for depth in range(layers)
        for ours, theirs in _LAYER.items()
    }
    within = {f"encoder.{ours}": f"transformer.{theirs}" for ours, theirs in names.items()}
    return within | {"softmax": "lm_head"} if has_head else names


def _turned(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: values.t() if ".attn." in name or ".mlp." in name else values for name, values in weights.items()}


def load_stock(load: Callable[[type], tuple[PreTrainedModel, list[str]]]) -> PreTrainedModel:
    """Load the heads of pretraining that a checkpoint has. `load` returns a model of a class, and its missing keys."""
    model, missing = load(GPT2LMHeadModel)
    return model.base_model if missing else model


def from_stock(stock: PreTrainedModel, **settings: Any) -> PackedGptForCausalLM | PackedGptModel:
    """Take over a stock GPT-2's layers, and any language model head. `settings` are further config fields."""
    PackedGptConfig.check_fields(settings)
    usual = {"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False, "add_cross_attention": False}
    require_stock_shape(stock.config, "Our GPT", **usual)
    has_head = isinstance(stock, GPT2LMHeadModel)
    settings = {ours: getattr(stock.config, theirs) for ours, theirs in _FIELDS.items()} | settings
    config = PackedGptConfig(**settings | {"intermediate_size": stock.config.n_inner or 4 * stock.config.n_embd})
    weights = _turned((stock if has_head else stock.base_model).state_dict())
    for name in [name for name in weights if ".c_attn." in name]:
        weights.update(zip((name.replace("c_attn", part) for part in _PARTS), weights.pop(name).chunk(3), strict=True))
    modules = {theirs: ours for ours, theirs in _modules(config.num_hidden_layers, has_head).items()}
    return built_with(lambda: (PackedGptForCausalLM if has_head else PackedGptModel)(config), renamed(weights, modules))


def to_stock(model: PreTrainedModel) -> PreTrainedModel:
    """Return a stock GPT-2 with this one's layers, and any language model head."""
    require_stock_shape(model.config, "A stock GPT-2", positions="learned", attention_type="full", norm_first=True)
    fields = {theirs: getattr(model.config, ours) for ours, theirs in _FIELDS.items()}
    config, has_head = GPT2Config(embd_pdrop=model.config.dropout, **fields), isinstance(model, PackedGptForCausalLM)
    weights = renamed((model if has_head else model.base_model).state_dict(), _modules(config.n_layer, has_head))
    for name in [name for name in weights if ".query." in name]:
        weights[name.replace("query", "c_attn")] = torch.cat(
            [weights.pop(name.replace("query", part)) for part in _PARTS]
        )
    weights.setdefault("lm_head.weight", model.get_input_embeddings().weight)
    return built_with(lambda: (GPT2LMHeadModel if has_head else GPT2Model)(config), _turned(weights))
