"""The Transformer (Vaswani et al. 2017), whole and as an encoder under each head."""

from typing import Any

from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.embedder import Embedder, EmbedderMixin, word_embedding
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.modeling.translation import TranslationMixin
from hf_reprlearn.models.transformer.configuration_transformer import TransformerConfig
from hf_reprlearn.nn import TransformerStack


class TransformerPreTrainedModel(ReprlearnPreTrainedModel):
    """What the Transformer's models share."""

    config_class = TransformerConfig


class TransformerModel(EmbedderMixin, TransformerPreTrainedModel):
    """The encoder."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.embedder = Embedder({"input_ids": word_embedding(config)})
        self.stack = TransformerStack(config.shape, config.num_hidden_layers)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Map `(batch, length)` ids to `(batch, length, hidden_size)`, zero at padding."""
        need_weights = self.config.output_attentions if output_attentions is None else output_attentions
        need_states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        mask = None if attention_mask is None else attention_mask.bool()
        encoded = self.stack(
            self.embedder(input_ids=input_ids), mask, need_weights=need_weights, need_hidden_states=need_states
        )
        return BaseModelOutput(encoded.states, tuple(encoded.hidden_states) or None, tuple(encoded.attentions) or None)


class TransformerForTranslation(TransformerPreTrainedModel, TranslationMixin):
    """The paper's model."""

    encoder_class = TransformerModel

    def build_decoder(self) -> TransformerStack:
        return TransformerStack(self.config.shape, self.config.num_decoder_layers, causal=True, reads_source=True)


class TransformerForTokenClassification(TransformerPreTrainedModel, TokenClassificationMixin):
    """The encoder as a tagger."""

    encoder_class = TransformerModel


class TransformerForSequenceClassification(TransformerPreTrainedModel, SequenceClassificationMixin):
    """The encoder as a classifier. It reads each text of a pair alone."""

    encoder_class = TransformerModel


class TransformerForMultipleChoice(TransformerPreTrainedModel, MultipleChoiceMixin):
    """The same, scoring each choice."""

    encoder_class = TransformerModel


class TransformerForQuestionAnswering(TransformerPreTrainedModel, QuestionAnsweringMixin):
    """The encoder as a reader, of a question and its passage together."""

    encoder_class = TransformerModel
