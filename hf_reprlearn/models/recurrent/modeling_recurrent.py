"""The recurrent encoder, alone and under each head."""

from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.embedder import EmbedderMixin, words_and_characters
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.models.recurrent.configuration_recurrent import RecurrentConfig
from hf_reprlearn.nn import RecurrentStack


class RecurrentPreTrainedModel(ReprlearnPreTrainedModel):
    """What the recurrent models share."""

    config_class = RecurrentConfig


class RecurrentModel(EmbedderMixin, RecurrentPreTrainedModel):
    """Each word's vector joined to a CNN's reading of its spelling, then recurrent layers (Ma & Hovy 2016)."""

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.embedder = words_and_characters(config)
        self.recurrent = RecurrentStack(
            self.embedder.output_size,
            config.hidden_size,
            num_layers=config.num_hidden_layers,
            cell=config.cell,
            bidirectional=config.bidirectional,
            dropout=config.dropout,
            variational_dropout=config.variational_dropout,
        )
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Map `(batch, length)` ids to `(batch, length, hidden_size)`, zero at padding.

        `hidden_states` holds the embeddings, which have a width of their own, and then each layer's output.
        """
        mask = torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        embedded = self.embedder(input_ids=input_ids, char_ids=char_ids)
        layers = self.recurrent(embedded, mask)
        wanted = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        return BaseModelOutput(last_hidden_state=layers[-1], hidden_states=(embedded, *layers) if wanted else None)


class RecurrentForTokenClassification(RecurrentPreTrainedModel, TokenClassificationMixin):
    """A recurrent tagger. With the default config, the BiLSTM-CNN-CRF of Ma & Hovy 2016."""

    encoder_class = RecurrentModel


class RecurrentForSequenceClassification(RecurrentPreTrainedModel, SequenceClassificationMixin):
    """A recurrent classifier. On pairs it is InferSent (Conneau et al. 2017), or with `head="esim"` ESIM."""

    encoder_class = RecurrentModel


class RecurrentForMultipleChoice(RecurrentPreTrainedModel, MultipleChoiceMixin):
    """The same, scoring each choice."""

    encoder_class = RecurrentModel


class RecurrentForQuestionAnswering(RecurrentPreTrainedModel, QuestionAnsweringMixin):
    """A recurrent reader without attention: the question's mean vector points at the answer."""

    encoder_class = RecurrentModel
