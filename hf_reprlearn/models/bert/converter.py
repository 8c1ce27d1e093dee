"""Between our BERT and the stock one. Only names change, so the round trip is exact."""

from collections.abc import Callable
from typing import Any

from transformers import BertConfig, BertForMaskedLM, BertForPreTraining, BertModel, PreTrainedModel

from hf_reprlearn.modeling.stock_layout import built_with, renamed, require_stock_shape
from hf_reprlearn.models.bert.configuration_bert import PackedBertConfig
from hf_reprlearn.models.bert.modeling_bert import PackedBertForMaskedLM, PackedBertModel

STOCK_TYPE = "bert"

# Ours, and then the stock name.
_FIELDS = {
    "num_learned_positions": "max_position_embeddings",
    "dropout": "hidden_dropout_prob",
    "attention_dropout": "attention_probs_dropout_prob",
    **{name: name for name in ("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "hidden_act")},
    **{name: name for name in ("intermediate_size", "layer_norm_eps", "type_vocab_size", "tie_word_embeddings")},
    "pad_token_id": "pad_token_id",
}
_ENCODER = {
    "embedder.input_ids": "embeddings.word_embeddings",
    "segments": "embeddings.token_type_embeddings",
    "stack.positions": "embeddings.position_embeddings",
    "stack.input_norm": "embeddings.LayerNorm",
}
_LAYER = {
    **{f"attention.{name}": f"attention.self.{name}" for name in ("query", "key", "value")},
    "attention.output": "attention.output.dense",
    "around_attention.norm": "attention.output.LayerNorm",
    "feed_forward.0": "intermediate.dense",
    "feed_forward.2": "output.dense",
    "around_feed_forward.norm": "output.LayerNorm",
}
_HEADS = {
    "softmax": "cls.predictions.decoder",
    "softmax.transform.0": "cls.predictions.transform.dense",
    "softmax.transform.2": "cls.predictions.transform.LayerNorm",
    "next_sentence.layers.0": "bert.pooler.dense",
    "next_sentence.layers.1": "cls.seq_relationship",
}


def _modules(layers: int, has_head: bool) -> dict[str, str]:
    names = _ENCODER | {
        f"stack.layers.{depth}.{ours}": f"encoder.layer.{depth}.{theirs}"
        for depth in range(layers)
        for ours, theirs in _LAYER.items()
    }
    return {f"encoder.{ours}": f"bert.{theirs}" for ours, theirs in names.items()} | _HEADS if has_head else names


def load_stock(load: Callable[[type], tuple[PreTrainedModel, list[str]]]) -> PreTrainedModel:
    """Load the heads of pretraining that a checkpoint has. `load` returns a model of a class, and its missing keys."""
    model, missing = load(BertForPreTraining)
    if any(name.startswith("cls.predictions") for name in missing):
        return model.base_model
    return load(BertForMaskedLM)[0] if missing else model


def from_stock(stock: PreTrainedModel, **settings: Any) -> PackedBertForMaskedLM | PackedBertModel:
    """Take over a stock BERT's encoder, and any heads of pretraining. `settings` are further config fields."""
    PackedBertConfig.check_fields(settings)
    require_stock_shape(stock.config, "Our BERT", is_decoder=False, add_cross_attention=False)
    require_stock_shape(stock.config, "Our BERT", position_embedding_type="absolute")
    has_head = isinstance(stock, BertForMaskedLM | BertForPreTraining)
    settings |= {ours: getattr(stock.config, theirs) for ours, theirs in _FIELDS.items()}
    config = PackedBertConfig(next_sentence_head=isinstance(stock, BertForPreTraining), **settings)
    modules = {theirs: ours for ours, theirs in _modules(config.num_hidden_layers, has_head).items()}
    weights = renamed((stock if has_head else stock.base_model).state_dict(), modules)
    return built_with(lambda: (PackedBertForMaskedLM if has_head else PackedBertModel)(config), weights)


def to_stock(model: PreTrainedModel) -> PreTrainedModel:
    """Return a stock BERT with this one's encoder, and any heads of pretraining."""
    require_stock_shape(model.config, "A stock BERT", positions="learned", attention_type="full", norm_first=False)
    config = BertConfig(**{theirs: getattr(model.config, ours) for ours, theirs in _FIELDS.items()})
    has_head = isinstance(model, PackedBertForMaskedLM)
    weights = renamed(
        (model if has_head else model.base_model).state_dict(), _modules(config.num_hidden_layers, has_head)
    )
    if not has_head:
        return built_with(lambda: BertModel(config, add_pooling_layer=False), weights)
    weights.setdefault("cls.predictions.decoder.weight", model.get_input_embeddings().weight)
    weights["cls.predictions.bias"] = weights["cls.predictions.decoder.bias"]
    return built_with(
        lambda: (BertForPreTraining if model.config.next_sentence_head else BertForMaskedLM)(config), weights
    )
