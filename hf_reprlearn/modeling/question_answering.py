"""The mixin that puts a span head on any encoder."""

import copy
from collections.abc import Collection
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import AutoModelForQuestionAnswering, PreTrainedConfig
from transformers.modeling_outputs import QuestionAnsweringModelOutput
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.adapters import AdaptableHeadMixin
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.head_inputs import refuse_flattened
from hf_reprlearn.modeling.sequence_classification import split_pairs, token_inputs
from hf_reprlearn.nn.pointers import OUT_OF_REACH, BilinearPointers, span_loss

TASK = "question-answering"

SAVED_AS = "answer_settings"
"""The config field in which a recipe leaves the settings that it trained and validated with."""

_OF_NO_ANSWER = ("handle_impossible_answer", "null_threshold")


def question_and_passage(config: ReprlearnConfig, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Return the masks of a pair's two texts, without the special tokens that belong to both."""
    first, second = split_pairs(config, inputs)
    return first & ~second, second & ~first


def no_answer_mask(config: ReprlearnConfig, inputs: dict[str, Tensor]) -> Tensor:
    """Mark the one token of each row that stands for no answer."""
    mask = inputs["attention_mask"].bool()
    marks = mask & (inputs["input_ids"] == (-1 if config.cls_token_id is None else config.cls_token_id))
    marks = torch.where(marks.any(1, keepdim=True), marks, mask)
    return marks & (marks.cumsum(1) == 1)


class QuestionAnsweringMixin(AdaptableHeadMixin):
    """The head for extractive question answering. The encoder reads the question and the passage as one pair."""

    auto_class = AutoModelForQuestionAnswering
    task = TASK
    head_fields = {"head", "classifier_dropout", "is_pair"}
    head_choices: ClassVar[tuple[str, ...]] = ("span",)
    fixed_fields = {"is_pair": True}
    head_name = "pointers"
    stock_head_name = "qa_outputs"
    accepts_loss_kwargs = False

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """A new head has not learnt to give no answer, and the saved threshold for that does not fit its scores."""
        if settings.get("head", saved.head) != saved.head:
            before, saved = getattr(saved, SAVED_AS, None) or {}, copy.copy(saved)
            setattr(saved, SAVED_AS, {key: value for key, value in before.items() if key not in _OF_NO_ANSWER})
        return super().continued_settings(saved, settings, defaults, grow)

    def build_head(self) -> None:
        self.dropout = nn.Dropout(self.config.classifier_dropout)
        self.pointers = self.build_pointers()

    def build_pointers(self) -> nn.Module:
        return BilinearPointers(self.config.hidden_size)

    def encode(self, **inputs: Any) -> ModelOutput:
        """Run the encoder, for the outputs that `point` reads."""
        return self.encoder(**inputs, return_dict=True)

    def point(self, encoded: ModelOutput, question: Tensor, passage: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(batch, length, 2)` logits for the passage's tokens, and others for the token of no answer."""
        logits = self.pointers(self.dropout(encoded.last_hidden_state), question).to(question.device)
        return logits, logits

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        start_positions: Tensor | None = None,
        end_positions: Tensor | None = None,
        word_ids: Tensor | None = None,
        piece_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> QuestionAnsweringModelOutput:
        """Score each token of a passage as the start and as the end of the answer.

        As in BERT, [CLS] stands for no answer. If there is none, the first token does.

        Args:
            input_ids: A question and its passage encoded as a pair, the question first, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            start_positions: The index of the answer's first token, `(batch,)`.
            end_positions: The index of its last token, `(batch,)`.
            word_ids: Ignored, so that a tokenizer's output can be passed whole.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            inputs_embeds: Refused, because the model needs `input_ids` to tell the question from the passage.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `start_logits` and `end_logits`, each `(batch, length)` and -10,000 at the question and at padding. With
                both positions also the `loss`, the mean of the two cross-entropies.
        """
        given = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        inputs = token_inputs(input_ids, attention_mask, inputs_embeds=inputs_embeds, **given)
        refuse_flattened(self, inputs["attention_mask"], kwargs)
        question, passage = question_and_passage(self.config, inputs)
        encoded = self.encode(**inputs, **kwargs)
        logits, of_none = self.point(encoded, question, passage)
        logits = logits.masked_fill(~passage[..., None], OUT_OF_REACH)
        starts, ends = torch.where(no_answer_mask(self.config, inputs)[..., None], of_none, logits).unbind(2)
        loss = None
        if start_positions is not None and end_positions is not None:
            loss = span_loss(starts, ends, torch.stack([start_positions.view(-1), end_positions.view(-1)], dim=1))
            loss = self.with_penalty(loss, start_positions, None)
        return QuestionAnsweringModelOutput(
            loss, starts.contiguous(), ends.contiguous(), encoded.hidden_states, encoded.get("attentions")
        )
