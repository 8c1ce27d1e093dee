"""A decoder whose layers are those of a pretrained encoder, as in TSDAE (Wang et al. 2021)."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoModelForMaskedLM, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.private_api import hiding_load_report
from hf_reprlearn.models.composite.stock_loading import Source, hub_options
from hf_reprlearn.nn.decoding import Decoded, DecoderCache
from hf_reprlearn.nn.multi_head import XavierLinear

logger = logging.getLogger(__name__)


class TiedCodeDecoder(nn.Module):
    """Runs a stock encoder from left to right, and then the dense layer and norm of a masked language model's head.

    The paper puts attention to the code into every layer. Attention to one vector is a linear map of it, and a stock
    model has no place for one between its layers. So here such a map is added before the first and after the last.

    Args:
        embedding_size: The width of a word vector.
        hidden_size: The width of the encoder's output.
        code_size: The width of the code.
    """

    def __init__(self, embedding_size: int, hidden_size: int, code_size: int) -> None:
        super().__init__()
        self.output_size = embedding_size
        # Both start small, so that the pretrained layers at first get the inputs that they know.
        self.code_to_input = XavierLinear(code_size, embedding_size, gain=0.03)
        self.code_to_output = XavierLinear(code_size, hidden_size, gain=0.3)
        self.dense = nn.Linear(hidden_size, embedding_size)
        self.norm = nn.LayerNorm(embedding_size)

    def forward(
        self, backbone: PreTrainedModel, embedded: Tensor, codes: Tensor, cache: DecoderCache | None = None
    ) -> Decoded:
        """Map `(batch, length, embedding_size)`, padded on the right, and `(batch, 1, code_size)` to the former shape.

        An encoder keeps no keys and values, so the cache holds the earlier inputs, which every step reads again.
        """
        inputs = torch.cat([*(cache.of_target if cache else ()), embedded + self.code_to_input(codes)], dim=1)
        states = _left_to_right(backbone, inputs)[:, -embedded.size(1) :] + self.code_to_output(codes)
        states = self.norm(nn.functional.gelu(self.dense(states)))
        return Decoded(states, DecoderCache(inputs.size(1), [inputs]), [], [], [])

    def load_masked_lm_head(
        self, backbone: PreTrainedModel, bias: Tensor, source: Source, options: Mapping[str, Any]
    ) -> None:
        """Start `dense`, `norm` and the softmax's `bias` from a checkpoint's head, or warn that it has none like it."""
        layers = _masked_lm_head(source, options) if type(backbone.config) in MODEL_FOR_MASKED_LM_MAPPING else []
        if [type(layer) for layer in layers] != [nn.Linear, nn.LayerNorm, nn.Linear]:
            logger.warning(
                "%s has no head that predicts words as BERT's does, so the decoder's starts from scratch. If it is "
                "already a model of sentences, this training is likely to make it worse.",
                source,
            )
            return
        dense, norm, output = layers
        own = (self.dense.weight, self.dense.bias, self.norm.weight, self.norm.bias, bias)
        for weights, saved in zip(own, (dense.weight, dense.bias, norm.weight, norm.bias, output.bias), strict=True):
            weights.data.copy_(torch.zeros_like(weights) if saved is None else saved)


def _masked_lm_head(source: Source, options: Mapping[str, Any]) -> list[Any]:
    """Return the layers with a weight above a checkpoint's encoder, in order, or none if they were not saved."""
    where = hub_options(options) | {"use_safetensors": True, "use_kernels": False}
    with hiding_load_report("UNEXPECTED", "MISSING"):  # the caller warns of a missing head
        model, report = AutoModelForMaskedLM.from_pretrained(source, output_loading_info=True, **where)
    inside, output = set(model.base_model.modules()), model.get_output_embeddings()
    layers = (each for each in model.modules() if getattr(each, "weight", None) is not None)
    above = [each for each in layers if each not in inside and each is not output]
    return [] if report["missing_keys"] else [*sorted(above, key=lambda each: -each.weight.ndim), output]


def _left_to_right(backbone: PreTrainedModel, inputs: Tensor) -> Tensor:
    """Return the last hidden states under a causal mask. transformers passes a mask of four dimensions on as it is."""
    batch_size, length, _ = inputs.shape
    mask = inputs.new_full((length, length), torch.finfo(inputs.dtype).min).triu(1).expand(batch_size, 1, -1, -1)
    return backbone(inputs_embeds=inputs, attention_mask=mask, return_dict=True).last_hidden_state


@torch.no_grad()
def require_causal(backbone: PreTrainedModel) -> None:
    """Refuse an encoder that fails under a causal mask, or that sees the next word in spite of it."""
    refusal = UserError(
        f"This {backbone.config.model_type} encoder cannot read from left to right, so it cannot be its own decoder. "
        "Pass --tied_decoder false for a new one, with --head_learning_rate 1e-3."
    )
    table, was_training = backbone.get_input_embeddings(), backbone.training
    ids = torch.tensor([[2, 3, 4], [2, 3, 5]], device="cpu" if table.weight.is_meta else table.weight.device)
    try:
        first, second = (_left_to_right(backbone.eval(), table(row))[:, :2] for row in ids.split(1))
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise refusal from error
    finally:
        backbone.train(was_training)
    if not torch.allclose(first, second, rtol=0, atol=1e-6):
        raise refusal
