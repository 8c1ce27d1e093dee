"""The deep averaging network (Iyyer et al. 2015): a feed-forward network on the mean of a text's word vectors."""

from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.embedder import Embedder, EmbedderMixin, word_embedding
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.models.dan.configuration_dan import DanConfig


class DanPreTrainedModel(OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the averaging models share."""

    config_class = DanConfig


class DanModel(EmbedderMixin, DanPreTrainedModel):
    """The encoder of the deep averaging network: a table of word vectors. The head averages them.

    With `unit_mean`, the vectors of each text are scaled so that their mean has length 1. Special tokens are then not
    trained, so that a text which has only special tokens keeps a vector of zeros.

    Args:
        config: The model's config.
    """

    def __init__(self, config: DanConfig) -> None:
        super().__init__(config)
        table = word_embedding(config)
        if config.unit_mean:  # so that a word that is dropped in training sends the unknown token no gradient either
            table.padding_idx = config.unk_token_id
        self.embedder = Embedder({"input_ids": table})
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        output_hidden_states: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Look up the vector of each token.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `last_hidden_state`, `(batch, length, embedding_size)`, which is zero at padding.
        """
        refuse_unused(self, kwargs)
        vectors = self.embedder(input_ids=input_ids, inputs_embeds=inputs_embeds)
        if self.config.unit_mean and self.training and input_ids is not None:
            is_special = torch.isin(input_ids, input_ids.new_tensor(self.config.untrained_ids))
            vectors = torch.where(is_special[..., None], vectors.detach(), vectors)
        if attention_mask is not None:
            vectors = vectors * attention_mask[..., None].bool()
        if self.config.unit_mean:
            vectors = _with_unit_mean(vectors, attention_mask)
        wanted = self.wants_hidden_states(output_hidden_states)
        return BaseModelOutput(last_hidden_state=vectors, hidden_states=(vectors,) if wanted else None)


def _with_unit_mean(vectors: Tensor, mask: Tensor | None) -> Tensor:
    """Scale each text's vectors so that their mean has length 1. If it is zero, they stay as they are."""
    count = vectors.size(1) if mask is None else mask.bool().sum(1).clamp(min=1)[:, None, None]
    length = vectors.float().sum(1, keepdim=True).norm(dim=2, keepdim=True) / count  # (batch, 1, 1)
    return (vectors / length.masked_fill(length == 0, 1)).to(vectors.dtype)


class DanForSequenceClassification(DanPreTrainedModel, SequenceClassificationMixin):
    """The paper's classifier. On pairs it is siamese."""


class DanForMultipleChoice(DanPreTrainedModel, MultipleChoiceMixin):
    """The siamese network, scoring each choice."""
