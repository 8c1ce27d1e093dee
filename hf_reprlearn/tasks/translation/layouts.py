"""Where our Transformer and the stock translators keep their weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from hf_reprlearn.errors import UserError
from hf_reprlearn.nn.positions import LearnedPositions
from hf_reprlearn.tasks.transformer_layout import Attention, FeedForward, Layer, Stack, TransformerLayout


def layout_of(model: Any, positions: int) -> TransformerLayout:
    """Describe a translator, or say why that cannot be done. Sinusoids are listed for so many `positions`."""
    if (describe := _FAMILIES.get(model.config.model_type)) is None:
        raise UserError("only our Transformer, Marian, T5, mT5, BART, mBART, M2M-100 and NLLB can be")
    return describe(model, positions)


def _ours(model: Any, positions: int) -> TransformerLayout:
    config, table = model.config, model.get_input_embeddings().weight
    if config.attention_type != "full":
        raise UserError(f"CTranslate2 has only full attention, and its attention_type is {config.attention_type!r}")

    def attention(block: Any, around: Any) -> Attention:
        return Attention(block.query, block.key, block.value, block.output, around.norm)

    def stack(own: Any) -> Stack:
        layers = [
            Layer(
                attention(layer.attention, layer.around_attention),
                attention(layer.cross_attention, layer.around_cross_attention) if own.causal else None,
                FeedForward(layer.feed_forward[0], layer.feed_forward[-1], layer.around_feed_forward.norm),
            )
            for layer in own.layers
        ]
        is_learned = isinstance(own.positions, LearnedPositions)
        places = own.positions.weight if is_learned else own.positions(torch.arange(positions))
        before, after = (norm if isinstance(norm, nn.LayerNorm) else None for norm in (own.input_norm, own.norm))
        return Stack(table, own.scale, places, layers, config.num_attention_heads, before, after)

    projection = table if model.lm_head.is_tied else model.lm_head.weight
    encoder, decoder = stack(model.encoder.stack), stack(model.decoder)
    return TransformerLayout(encoder, decoder, projection, config.hidden_act, config.layer_norm_eps)


def _like_bart(model: Any, positions: int) -> TransformerLayout:
    """Marian and BART have their norms after the sublayers, and mBART and M2M-100 before."""
    config = model.config

    def attention(block: Any, norm: Any) -> Attention:
        return Attention(block.q_proj, block.k_proj, block.v_proj, block.out_proj, norm)

    def stack(own: Any, num_heads: int, is_decoder: bool) -> Stack:
        layers = [
            Layer(
                attention(layer.self_attn, layer.self_attn_layer_norm),
                attention(layer.encoder_attn, layer.encoder_attn_layer_norm) if is_decoder else None,
                FeedForward(layer.fc1, layer.fc2, layer.final_layer_norm),
            )
            for layer in own.layers
        ]
        table = own.embed_positions
        if config.model_type == "m2m_100":  # which counts from the padding's id
            first = table.padding_idx + 1
            places = table.get_embedding(first + positions, config.d_model)[first:]
        else:
            places = table.weight[getattr(table, "offset", 0) :]
        scale = config.d_model**0.5 if config.scale_embedding else 1.0
        norms = (getattr(own, name, None) for name in ("layernorm_embedding", "layer_norm"))
        return Stack(own.embed_tokens.weight, scale, places, layers, num_heads, *norms)

    encoder = stack(model.get_encoder(), config.encoder_attention_heads, False)
    decoder = stack(model.get_decoder(), config.decoder_attention_heads, True)
    bias = model.final_logits_bias[0] if hasattr(model, "final_logits_bias") else None
    eps = encoder.layers[0].attention.norm.eps
    return TransformerLayout(encoder, decoder, model.lm_head.weight, config.activation_function, eps, bias)


def _like_t5(model: Any, positions: int) -> TransformerLayout:
    config = model.config

    def attention(block: Any, sublayer: Any) -> Attention:
        return Attention(block.q, block.k, block.v, block.o, sublayer.layer_norm)

    def layer(first: Any, *others: Any) -> Layer:
        dense, norm = others[-1].DenseReluDense, others[-1].layer_norm
        inner, gate = (dense.wi_0, dense.wi_1) if config.is_gated_act else (dense.wi, None)
        cross = attention(others[0].EncDecAttention, others[0]) if len(others) > 1 else None
        return Layer(attention(first.SelfAttention, first), cross, FeedForward(inner, dense.wo, norm, gate))

    def stack(own: Any) -> Stack:
        layers = [layer(*block.layer) for block in own.block]
        bias = own.block[0].layer[0].SelfAttention.relative_attention_bias.weight
        relative = bias, config.relative_attention_max_distance
        return Stack(own.embed_tokens.weight, 1.0, None, layers, config.num_heads, None, own.final_layer_norm, relative)

    return TransformerLayout(
        stack(model.encoder),
        stack(model.decoder),
        model.lm_head.weight,
        config.dense_act_fn,
        config.layer_norm_epsilon,
        output_scale=config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0,
        has_rms_norm=True,
        scales_queries=False,
    )


_FAMILIES: dict[str, Callable[[Any, int], TransformerLayout]] = {
    "reprlearn-transformer": _ours,
    **dict.fromkeys(("marian", "bart", "mbart", "m2m_100"), _like_bart),
    **dict.fromkeys(("t5", "mt5"), _like_t5),
}
