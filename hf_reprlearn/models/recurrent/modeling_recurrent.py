"""The recurrent encoder, alone and under each head."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.contextual import ContextualFeatures, ContextualMixin
from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.cpu_backend import served_states
from hf_reprlearn.modeling.embedder import Embedder, EmbedderMixin, given_tokens, words_and_characters
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.language_modeling import CausalLMMixin
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.private_api import CheckpointingMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.skip_thought import SkipThoughtMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.models.recurrent.configuration_recurrent import RecurrentConfig
from hf_reprlearn.nn import RecurrentStack
from hf_reprlearn.nn.bigrams import BigramEmbedding
from hf_reprlearn.nn.decoding import Decoded, DecoderCache
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.kernel_weights import Blocks
from hf_reprlearn.nn.private_api import is_intercepted
from hf_reprlearn.ops.masking import token_mask


class RecurrentPreTrainedModel(CheckpointingMixin, ContextualMixin, OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the recurrent models share."""

    config_class = RecurrentConfig


class RecurrentModel(EmbedderMixin, RecurrentPreTrainedModel):
    """Each word's vector joined to a CNN's reading of its spelling, then recurrent layers (Ma & Hovy 2016).

    Args:
        config: The model's config.
    """

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.embedder = words_and_characters(config)
        self.features = ContextualFeatures(self) if config.contextual_source else None
        bigrams = (config.num_bigram_buckets, config.bigram_embedding_size, config.bigram_dropout)
        self.bigrams = BigramEmbedding(*bigrams) if config.bigram_embedding_size else None
        width = sum(source.output_size for source in (self.embedder, self.bigrams, self.features) if source)
        self.projection = None
        if size := config.input_projection_size:
            self.projection = nn.Sequential(FastDropout(config.dropout), nn.Linear(width, size), nn.ReLU())
        self.recurrent = RecurrentStack(
            size or width,
            config.hidden_size,
            num_layers=config.num_hidden_layers,
            cell=config.cell,
            bidirectional=config.bidirectional,
            dropout=config.dropout,
            variational_dropout=config.variational_dropout,
            weight_dropout=config.weight_dropout,
        )
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        piece_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Encode a batch of texts.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            inputs_embeds: Word vectors in place of `input_ids`, `(batch, length, embedding_size)`. `char_ids` and
                `piece_ids` are still read. A model with bigrams refuses them.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `last_hidden_state`, `(batch, length, hidden_size)`, which is zero at padding. Any `hidden_states` are the
                embeddings, which have a width of their own, and then each layer's output.
        """
        refuse_unused(self, kwargs)
        mask = token_mask(given_tokens(input_ids, inputs_embeds), attention_mask)
        wanted = self.wants_hidden_states(output_hidden_states)
        states = None if wanted or input_ids is None else served_states(self, input_ids, char_ids, mask)
        if states is not None:
            return BaseModelOutput(last_hidden_state=states)
        embedded = self.embedder(input_ids=input_ids, inputs_embeds=inputs_embeds, char_ids=char_ids)
        if self.bigrams is not None:
            if input_ids is None:
                raise UserError("This model hashes its bigrams from `input_ids`, so it cannot take `inputs_embeds`.")
            embedded = torch.cat([embedded, self.bigrams(input_ids, mask)], dim=2)
        at_output = None
        if self.features is not None:
            at_input, at_output = self.features(piece_ids, char_ids, mask)
            embedded = torch.cat([embedded, at_input], dim=2)
        layers = self.recurrent(self._projected(embedded), mask)
        if at_output is not None:
            layers[-1] = layers[-1] + at_output
        return BaseModelOutput(last_hidden_state=layers[-1], hidden_states=(embedded, *layers) if wanted else None)

    def _projected(self, embedded: Tensor) -> Tensor:
        return embedded if self.projection is None else self.projection(embedded)

    def kernel_blocks(self) -> Blocks | None:
        """Return the blocks that the CPU kernels may run in place of `forward`, or None if that does more."""
        embedder = self.embedder
        has_more = any(part is not None for part in (self.features, self.bigrams, self.projection))
        if has_more or type(self).forward is not RecurrentModel.forward:
            return None
        if type(embedder) is not Embedder or is_intercepted(embedder) or is_intercepted(self):
            return None
        if list(embedder) == ["input_ids"]:
            return Blocks(embedder["input_ids"], None, self.recurrent)
        is_spelt = list(embedder) == ["input_ids", "char_ids"]
        return Blocks(embedder["input_ids"], embedder["char_ids"], self.recurrent) if is_spelt else None

    def advance(
        self,
        input_ids: Tensor | None,
        mask: Tensor | None,
        cache: DecoderCache | None,
        need_weights: bool,
        need_states: bool,
        inputs_embeds: Tensor | None = None,
        position_ids: Tensor | None = None,
    ) -> Decoded:
        """Read on from a cache, whose one tensor is the layers' states. Without one, no state is kept.

        Each row is one text, so `position_ids` say nothing that the order of its tokens does not.
        """
        embedded = self.embedder(input_ids=input_ids, inputs_embeds=inputs_embeds)
        length = embedded.size(1)
        mask = token_mask(embedded[..., 0], None if mask is None else mask[:, -length:])
        if cache is None:
            layers, after = self.recurrent(self._projected(embedded), mask), DecoderCache()
        else:
            layers, state = self.recurrent.with_final_states(self._projected(embedded), mask, *cache.of_target)
            after = DecoderCache(cache.length + length, [state])
        return Decoded(layers[-1], after, [embedded, *layers], [], [])


class RecurrentForCausalLM(RecurrentPreTrainedModel, CausalLMMixin):
    """The LSTM language model (Zaremba et al. 2014), with tied weights and weight dropout (Merity et al. 2018)."""

    carries_state = True  # training and scoring begin each block of text from the state that the block before ended in

    def build_head(self) -> None:
        config = self.config
        if config.bidirectional or config.char_num_filters or config.contextual_source or config.bigram_embedding_size:
            raise UserError(
                "A language model reads word ids, from left to right. It needs an encoder with bidirectional=False "
                "and char_num_filters=0, and without contextual features or bigrams."
            )
        super().build_head()


class RecurrentForSkipThought(RecurrentPreTrainedModel, SkipThoughtMixin):
    """With `cell="gru"` and no characters, the skip-thought model."""


class RecurrentForTokenClassification(RecurrentPreTrainedModel, TokenClassificationMixin):
    """A recurrent tagger. With the default config, the BiLSTM-CNN-CRF of Ma & Hovy 2016."""


class RecurrentForSequenceClassification(RecurrentPreTrainedModel, SequenceClassificationMixin):
    """A recurrent classifier. On pairs it is InferSent (Conneau et al. 2017), or with `head="esim"` ESIM.

    With `head="bcn"` and an `input_projection_size` it is the biattentive classification network (McCann et al. 2017).
    """


class RecurrentForMultipleChoice(RecurrentPreTrainedModel, MultipleChoiceMixin):
    """The recurrent encoder as a scorer of each choice of a question."""


class RecurrentForQuestionAnswering(RecurrentPreTrainedModel, QuestionAnsweringMixin):
    """A recurrent reader without attention: the question's mean vector points at the answer."""


class RecurrentForMultiTask(RecurrentPreTrainedModel, MultiTaskMixin):
    """The recurrent encoder under several named heads."""


class RecurrentForSemanticRoles(RecurrentPreTrainedModel, SemanticRolesMixin):
    """The recurrent encoder under a labeller of semantic roles."""


class RecurrentForCoreference(RecurrentPreTrainedModel, CoreferenceMixin):
    """The recurrent encoder under a resolver of coreference."""
