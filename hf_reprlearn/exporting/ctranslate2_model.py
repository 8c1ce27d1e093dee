"""Writing a Transformer's weights as a model of CTranslate2."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ctranslate2.specs import Activation, TransformerDecoderSpec, TransformerEncoderSpec, TransformerSpec
from numpy.typing import NDArray
from torch import Tensor

from hf_reprlearn.tasks.transformer_layout import Attention, FeedForward, Stack, TransformerLayout

ACTIVATIONS = {
    "relu": Activation.RELU,
    "tanh": Activation.Tanh,
    "sigmoid": Activation.Sigmoid,
    "quick_gelu": Activation.GELUSigmoid,
    **dict.fromkeys(("gelu", "gelu_python"), Activation.GELU),
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), Activation.GELUTanh),
    **dict.fromkeys(("silu", "swish"), Activation.SWISH),
}


def save_model(
    folder: Path, layout: TransformerLayout, tokens: Sequence[str], special: Mapping[str, str | None], int8: bool
) -> None:
    """Write the model, its config with the `special` tokens, and the vocabulary that both languages share."""
    spec = _Writer(layout, int8).spec()
    for name, value in {**special, "layer_norm_epsilon": float(layout.norm_eps)}.items():
        setattr(spec.config, name, value)
    spec.register_source_vocabulary(list(tokens))
    spec.register_target_vocabulary(list(tokens))
    spec.validate()
    spec.optimize()  # which stores tied weights once
    folder.mkdir(exist_ok=True)
    spec.save(str(folder))


def quantized(weight: NDArray[np.float32]) -> dict[str, NDArray[Any]]:
    """Round a matrix to 8 bits, and return it as `weight`, with the `weight_scale` that each row was multiplied by.

    CTranslate2's own rounding takes each row's largest weight to 127. Here the sum of two neighbours stays in that
    range too. An x86 processor without VNNI multiplies such a pair by unsigned bytes and adds the products in 16 bits,
    which larger weights would overflow.
    """
    largest = np.maximum(np.abs(weight).max(axis=1), np.abs(weight[:, 1:] + weight[:, :-1]).max(axis=1, initial=0))
    scale = np.float32(127) / np.maximum(largest, np.float32(1e-20))
    return {"weight": np.rint(weight * scale[:, None]).astype(np.int8), "weight_scale": scale}


class _Writer:
    """Fills in CTranslate2's specification."""

    def __init__(self, layout: TransformerLayout, int8: bool) -> None:
        self.layout = layout
        self.int8 = int8
        self.tables: dict[int, dict[str, NDArray[Any]]] = {}

    def spec(self) -> TransformerSpec:
        layout = self.layout
        encoder = TransformerEncoderSpec(**self._shape(layout.encoder))
        aligning = {  # all heads of the last layer but one, as in the pipeline
            "alignment_layer": max(len(layout.decoder.layers) - 2, 0),
            "alignment_heads": layout.decoder.num_heads,
        }
        decoder = TransformerDecoderSpec(**self._shape(layout.decoder), **aligning)
        self._stack(encoder, encoder.embeddings[0], layout.encoder)
        self._stack(decoder, decoder.embeddings, layout.decoder)
        self._table(decoder.projection, layout.projection)
        if layout.projection_bias is not None and layout.projection_bias.any():
            decoder.projection.bias = _copy(layout.projection_bias)
        if layout.output_scale != 1:
            decoder.scale_outputs = layout.output_scale
        return TransformerSpec(encoder, decoder)

    def _shape(self, stack: Stack) -> dict[str, Any]:
        return {
            "num_layers": len(stack.layers),
            "num_heads": stack.num_heads,
            "pre_norm": stack.final_norm is not None,
            "activation": ACTIVATIONS[self.layout.activation],
            "layernorm_embedding": stack.input_norm is not None,
            "relative_attention_bias": stack.relative_bias is not None,
            "ffn_glu": stack.layers[0].feed_forward.gate is not None,
            "rms_norm": self.layout.has_rms_norm,
        }

    def _matrix(self, *parts: Tensor) -> dict[str, NDArray[Any]]:
        return quantized(_copy(*parts)) if self.int8 else {"weight": _copy(*parts)}

    def _table(self, spec: Any, vectors: Tensor) -> None:
        """Copy a table of word vectors once, however many layers are tied to it."""
        if vectors.data_ptr() not in self.tables:
            self.tables[vectors.data_ptr()] = self._matrix(vectors)
        vars(spec).update(self.tables[vectors.data_ptr()])

    def _stack(self, spec: Any, embeddings: Any, stack: Stack) -> None:
        self._table(embeddings, stack.word_vectors)
        spec.scale_embeddings = float(stack.scale)
        if stack.positions is not None:
            spec.position_encodings.encodings = _copy(stack.positions)
        for name, norm in (("layernorm_embedding", stack.input_norm), ("layer_norm", stack.final_norm)):
            if norm is not None:
                _norm(getattr(spec, name), norm)
        for own, layer in zip(spec.layer, stack.layers, strict=True):
            self._attention(own.self_attention, layer.attention, is_cross=False)
            if stack.relative_bias is not None:
                own.self_attention.relative_attention_bias = _copy(stack.relative_bias[0])
                own.self_attention.relative_attention_max_distance = np.int32(stack.relative_bias[1])
            if layer.cross_attention is not None:
                self._attention(own.attention, layer.cross_attention, is_cross=True)
            self._feed_forward(own.ffn, layer.feed_forward)

    def _attention(self, spec: Any, block: Attention, is_cross: bool) -> None:
        """The dense layers that read the same states are stored as one."""
        inputs = [[block.query], [block.key, block.value]] if is_cross else [[block.query, block.key, block.value]]
        for own, layers in zip(spec.linear, [*inputs, [block.output]], strict=True):
            self._dense(own, *layers)
        _norm(spec.layer_norm, block.norm)
        if not self.layout.scales_queries:
            spec.queries_scale = 1.0

    def _feed_forward(self, spec: Any, block: FeedForward) -> None:
        self._dense(spec.linear_0, block.first)
        self._dense(spec.linear_1, block.output)
        if block.gate is not None:
            self._dense(spec.linear_0_noact, block.gate)
        _norm(spec.layer_norm, block.norm)

    def _dense(self, spec: Any, *layers: Any) -> None:
        vars(spec).update(self._matrix(*(layer.weight for layer in layers)))
        if layers[0].bias is not None:
            spec.bias = _copy(*(layer.bias for layer in layers))


def _norm(spec: Any, norm: Any) -> None:
    spec.gamma = _copy(norm.weight)
    if getattr(norm, "bias", None) is not None:
        spec.beta = _copy(norm.bias)


def _copy(*parts: Tensor) -> NDArray[np.float32]:
    return torch.cat(parts).detach().float().numpy()
