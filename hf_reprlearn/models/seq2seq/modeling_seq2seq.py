"""Recurrent encoder-decoders, whole and as an encoder under each head."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.embedder import Embedder, EmbedderMixin, given_tokens, word_embedding
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.private_api import CheckpointingMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.text_autoencoding import TextAutoencodingMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.modeling.translation import TranslationMixin
from hf_reprlearn.models.seq2seq.configuration_seq2seq import Seq2SeqConfig
from hf_reprlearn.nn import RecurrentStack
from hf_reprlearn.nn.code_decoders import RecurrentCodeDecoder
from hf_reprlearn.nn.mirror import start_as_mirrors
from hf_reprlearn.nn.recurrent_decoders import DECODERS, RecurrentDecoder
from hf_reprlearn.ops.masking import token_mask


@dataclass
class Seq2SeqEncoderOutput(ModelOutput):
    """What the recurrent encoder of a translator returns.

    Attributes:
        last_hidden_state: `(batch, length, hidden_size)`, in the text's own order, and zero at padding.
        final_states: Each layer's state after the text, `(batch, layers, parts, hidden_size)`: h, and an LSTM's c.
        hidden_states: The embeddings, and then each layer's output.
    """

    last_hidden_state: Tensor | None = None
    final_states: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class Seq2SeqPreTrainedModel(CheckpointingMixin, OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the recurrent encoder-decoders share."""

    config_class = Seq2SeqConfig


class Seq2SeqModel(EmbedderMixin, Seq2SeqPreTrainedModel):
    """The encoder of a recurrent encoder-decoder.

    Args:
        config: The model's config.
    """

    def __init__(self, config: Seq2SeqConfig) -> None:
        super().__init__(config)
        self.embedder = Embedder({"input_ids": word_embedding(config)})
        self.recurrent = RecurrentStack(
            config.embedding_size,
            config.hidden_size,
            num_layers=config.num_hidden_layers,
            cell=config.cell,
            bidirectional=config.bidirectional,
            dropout=config.dropout,
        )
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_final_states: bool = True,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> Seq2SeqEncoderOutput:
        """Encode a batch of texts.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_final_states: Whether to return `final_states`. A padded batch is read faster without them.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `last_hidden_state`, `(batch, length, hidden_size)`, which is zero at padding, and `final_states`,
                `(batch, layers, parts, hidden_size)`.
        """
        refuse_unused(self, kwargs)
        mask = token_mask(given_tokens(input_ids, inputs_embeds), attention_mask)
        embedded = self.embedder(input_ids=input_ids, inputs_embeds=inputs_embeds) * math.sqrt(
            self.config.embedding_size
        )
        turned = self._turn(embedded), self._turn(mask)
        layers, final_states = (
            self.recurrent.with_final_states(*turned) if output_final_states else (self.recurrent(*turned), None)
        )
        layers = [self._turn(layer) for layer in layers]
        wanted = self.wants_hidden_states(output_hidden_states)
        return Seq2SeqEncoderOutput(layers[-1], final_states, (embedded, *layers) if wanted else None)

    def _turn(self, values: Tensor) -> Tensor:
        return values.flip(1) if self.config.reverse_source else values


class Seq2SeqForTranslation(Seq2SeqPreTrainedModel, TranslationMixin):
    """The model of Sutskever et al. 2014, Bahdanau et al. 2015 or Luong et al. 2015, by its `attention_score`.

    The papers have a vocabulary of words for each language. Here both share one of subwords. Its vectors are also the
    output projection, so as in the Transformer they enter multiplied by the root of their width, which speeds learning.
    """

    def build_decoder(self) -> RecurrentDecoder:
        return DECODERS[self.config.attention_score](self.config.decoder_shape)


class Seq2SeqForAutoencoding(Seq2SeqPreTrainedModel, TextAutoencodingMixin):
    """The recurrent autoencoder of Dai & Le 2015, or the VAE of Bowman et al. 2016."""

    def build_decoder(self) -> RecurrentCodeDecoder:
        return RecurrentCodeDecoder(self.config.decoder_shape, self.code_size)

    def start_as_copier(self) -> bool:
        """Make the decoder the encoder's mirror image, as `nn.mirror` describes, if the shape allows it."""
        config = self.config
        reads_backwards = config.reverse_source and not config.bidirectional and config.num_hidden_layers == 1
        code_is_last_state = config.pooling == "first" and config.latent_size is None
        is_projected = config.tie_word_embeddings and config.embedding_size < config.hidden_size
        if not (reads_backwards and code_is_last_state and is_projected):
            return False
        table = self.get_input_embeddings().weight
        start_as_mirrors(self.encoder.recurrent.layers[0][0], self.decoder, table, self.end_id)
        return True

    def summarize(self, *args: Any, **inputs: Any) -> tuple[Tensor, tuple[Tensor, ...] | None]:
        return super().summarize(*args, **inputs, output_final_states=False)


class Seq2SeqForTokenClassification(Seq2SeqPreTrainedModel, TokenClassificationMixin):
    """The encoder as a tagger."""


class Seq2SeqForSequenceClassification(Seq2SeqPreTrainedModel, SequenceClassificationMixin):
    """The encoder as a classifier. It reads each text of a pair alone."""


class Seq2SeqForMultipleChoice(Seq2SeqPreTrainedModel, MultipleChoiceMixin):
    """The encoder as a scorer of each choice of a question."""


class Seq2SeqForQuestionAnswering(Seq2SeqPreTrainedModel, QuestionAnsweringMixin):
    """The encoder as a model for question answering. It reads a question and its passage together."""


class Seq2SeqForMultiTask(Seq2SeqPreTrainedModel, MultiTaskMixin):
    """The encoder under several named heads."""


class Seq2SeqForSemanticRoles(Seq2SeqPreTrainedModel, SemanticRolesMixin):
    """The encoder under a labeller of semantic roles."""


class Seq2SeqForCoreference(Seq2SeqPreTrainedModel, CoreferenceMixin):
    """The encoder under a resolver of coreference."""
