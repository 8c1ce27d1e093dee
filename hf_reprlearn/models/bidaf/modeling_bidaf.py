"""Bidirectional attention flow (Seo et al. 2017). The numbered steps are those of the paper's section 2."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.contextual import ContextualFeatures, ContextualMixin
from hf_reprlearn.modeling.embedder import EmbedderMixin, words_and_characters
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.private_api import CheckpointingMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin, question_and_passage
from hf_reprlearn.modeling.replicas import is_replica
from hf_reprlearn.modeling.sequence_classification import token_inputs
from hf_reprlearn.models.bidaf.configuration_bidaf import SAN_KEYS, BidafConfig
from hf_reprlearn.nn import RecurrentStack, VariationalDropout
from hf_reprlearn.nn.attention_flow import AttentionFlow, ResidualSelfAttention
from hf_reprlearn.nn.highway import Highway
from hf_reprlearn.nn.pointers import BidafPointers
from hf_reprlearn.nn.stochastic_answer import StochasticAnswer
from hf_reprlearn.ops.distinct import distinct_rows
from hf_reprlearn.ops.masking import invert, left_align, reorder


@dataclass
class BidafOutput(ModelOutput):
    """What BiDAF's encoder returns.

    Each tensor has a row for every token of the pair, which is zero outside the text that it describes.

    Attributes:
        last_hidden_state: The paper's M, `(batch, length, hidden_size)`.
        flow: Its G, `(batch, length, 4 * hidden_size)`.
        hidden_states: H, G and M.
        attentions: Context to question, `(batch, length, question_length)`; question to context, `(batch, length)`;
            and with `self_attention`, `(batch, length, length)`.
        question_states: With `output_question_states`, its U, the question's vectors, `(batch, length, hidden_size)`.
    """

    last_hidden_state: Tensor | None = None
    flow: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    question_states: Tensor | None = None


class BidafPreTrainedModel(CheckpointingMixin, ContextualMixin, OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the BiDAF models share."""

    config_class = BidafConfig


class BidafModel(EmbedderMixin, BidafPreTrainedModel):
    """BiDAF's encoder, which gives each word of a passage a vector that depends on a question.

    A single text serves as its own question.

    Args:
        config: The model's config.
    """

    def __init__(self, config: BidafConfig) -> None:
        super().__init__(config)
        size = config.hidden_size
        self.embedder = words_and_characters(config)
        self.highway = Highway(self.embedder.output_size, config.num_highway_layers)
        self.dropout = VariationalDropout(config.dropout)
        self.features = ContextualFeatures(self) if config.contextual_source else None
        width = self.embedder.output_size + (self.features.output_size if self.features else 0)
        self.contextual = RecurrentStack(width + config.exact_match_feature, size)
        self.attention = AttentionFlow(size)
        self.modeling = RecurrentStack(4 * size, size, config.num_modeling_layers, dropout=config.dropout)
        self.self_attention = ResidualSelfAttention(size) if config.self_attention else None
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        piece_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_question_states: bool = False,
        **kwargs: Any,
    ) -> BidafOutput:
        """Encode the passages of a batch, given their questions.

        Args:
            input_ids: A question and its passage encoded as a pair, the question first, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_attentions: Whether to return the attention weights. By default as the config says.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            inputs_embeds: Refused, because the model needs `input_ids` to tell the question from the passage.
            output_question_states: Whether to also return the question's vectors, as `question_states`.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `last_hidden_state`, `(batch, length, hidden_size)`, and the attention layer's output as `flow`,
                `(batch, length, 4 * hidden_size)`. Both are zero outside the passage.
        """
        refuse_unused(self, kwargs)
        given = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        inputs = token_inputs(input_ids, attention_mask, inputs_embeds=inputs_embeds, **given)
        in_question, in_passage = question_and_passage(self.config, inputs)
        ids, chars = inputs["input_ids"], inputs.get("char_ids")
        in_passage = torch.where(in_passage.any(1, keepdim=True), in_passage, in_question)
        order, need_weights = left_align(in_question), self.wants_attentions(output_attentions)
        if not (need_weights and is_replica(self)):
            order = order[:, : max(int(in_question.sum(1).max()), 1)]
        question_mask = reorder(in_question, order)

        words = self.dropout(self.highway(self.embedder(input_ids=ids, char_ids=chars)))  # 1 and 2
        at_output = None
        if self.features is not None:
            at_input, at_output = self.features(inputs.get("piece_ids"), chars, inputs["attention_mask"].bool())
            words = torch.cat([words, at_input], dim=2)
        of_passage, of_question = words, reorder(words, order)
        if self.config.exact_match_feature:
            names = self._names(ids, chars)
            equal = names[..., None] == reorder(names, order)[:, None]  # (batch, length, question_length)
            equal &= in_passage[..., None] & question_mask[:, None]
            of_passage = torch.cat([of_passage, equal.any(2)[..., None]], dim=-1)
            of_question = torch.cat([of_question, equal.any(1)[..., None]], dim=-1)
        passage = self.contextual(of_passage, in_passage)[-1]  # 3
        question = self.contextual(of_question, question_mask)[-1]
        if at_output is not None:
            passage = passage + at_output * in_passage[..., None]
            question = question + reorder(at_output, order) * question_mask[..., None]
        flow, *attentions = self.attention(passage, in_passage, question, question_mask)  # 4
        modelled = self.modeling(flow, in_passage)[-1]  # 5
        if self.self_attention is not None:
            modelled, weights = self.self_attention(modelled, in_passage)
            attentions.append(weights)

        states = (passage, flow, modelled) if self.wants_hidden_states(output_hidden_states) else None
        in_place = None
        if output_question_states:
            widened = functional.pad(question, (0, 0, 0, ids.size(1) - question.size(1)))
            in_place = reorder(widened, invert(left_align(in_question)))
        return BidafOutput(modelled, flow, states, tuple(attentions) if need_weights else None, in_place)

    def _names(self, input_ids: Tensor, char_ids: Tensor | None) -> Tensor:
        """Give equal words equal numbers. Unknown ones are told apart by their spelling, or else match nothing."""
        if self.config.unk_token_id is None:
            return input_ids
        unknown = input_ids == self.config.unk_token_id
        numbers = unknown.nonzero()[:, 1] if char_ids is None else distinct_rows(char_ids[unknown])[1]
        return input_ids.masked_scatter(unknown, -1 - numbers)


class BidafForQuestionAnswering(BidafPreTrainedModel, QuestionAnsweringMixin):
    """The paper's model: step 6 points at the answer. With `head="san"`, `StochasticAnswer` takes that step's place.

    Its memory is BiDAF's M, and its first state is made of U. Its logits are log-probabilities.
    """

    head_choices = ("span", "san")

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """Also refuse a change to a key of "san" if the run has the other head."""
        changed = [key for key in SAN_KEYS if key in settings and settings[key] != getattr(saved, key)]
        BidafConfig(head=settings.get("head", saved.head)).check_flags(changed)
        return super().continued_settings(saved, settings, defaults, grow)

    def build_pointers(self) -> nn.Module:
        config = self.config
        if config.head == "san":
            return StochasticAnswer(config.hidden_size, config.num_answer_steps, config.answer_step_dropout)
        return BidafPointers(config.hidden_size, config.dropout)

    def encode(self, **inputs: Any) -> ModelOutput:
        return super().encode(**inputs, output_question_states=self.config.head == "san")

    def point(self, encoded: ModelOutput, question: Tensor, passage: Tensor) -> tuple[Tensor, Tensor]:
        modelled = encoded.last_hidden_state  # which has had the modelling layer's dropout
        if self.config.head == "san":
            logits, of_none = self.pointers(modelled, passage, self.dropout(encoded.question_states), question)
        else:
            logits, of_none = self.pointers(self.dropout(encoded.flow), modelled, passage)
        return logits, of_none[:, None]
