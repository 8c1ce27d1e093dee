"""The mixin that puts a span head on any encoder."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForQuestionAnswering
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnConfig, ReprlearnPreTrainedModel
from hf_reprlearn.modeling.sequence_classification import split_pairs, token_inputs
from hf_reprlearn.nn.pointers import OUT_OF_REACH, BilinearPointers, span_loss

TASK, HEAD = "question-answering", "span"


@dataclass
class SpanOutput(ModelOutput):
    """What a model for question answering returns.

    Args:
        loss: The mean of the two pointers' cross-entropies, if the positions were given.
        start_logits: `(batch, length)`. As with BERT, [CLS] stands for no answer, or without one the first token does.
            The question and padding get -10,000.
        end_logits: Likewise.
        hidden_states: The encoder's.
        attentions: The encoder's.
    """

    loss: Tensor | None = None
    start_logits: Tensor | None = None
    end_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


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


class QuestionAnsweringMixin(ReprlearnPreTrainedModel):
    """The encoder reads a question and a passage as one pair. The class that uses this names its `encoder_class`."""

    auto_class = AutoModelForQuestionAnswering
    task = TASK
    head_fields = {"head", "classifier_dropout", "is_pair"}
    head_choices = (HEAD,)

    def __init__(self, config: ReprlearnConfig, encoder: ReprlearnPreTrainedModel | None = None) -> None:
        super().__init__(config)
        if config.head not in (None, HEAD) and config.task in (None, TASK):
            raise UserError(f"head={config.head!r} is not a head for question answering; choose {HEAD}.")
        config.update({"task": TASK, "head": HEAD, "is_pair": True})
        self.encoder = self.encoder_class(config) if encoder is None else encoder
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.pointers = self.build_head()
        self.post_init()

    def build_head(self) -> nn.Module:
        return BilinearPointers(self.config.hidden_size)

    def point(self, encoded: ModelOutput, question: Tensor, passage: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(batch, length, 2)` logits for the passage's tokens, and others for the token of no answer."""
        logits = self.pointers(self.dropout(encoded.last_hidden_state), question)
        return logits, logits

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        start_positions: Tensor | None = None,
        end_positions: Tensor | None = None,
        word_ids: Tensor | None = None,
        piece_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> SpanOutput:
        """Score a `(batch, length)` batch. The positions, `(batch,)`, are the answer's first and last token."""
        inputs = token_inputs(
            input_ids, attention_mask, token_type_ids=token_type_ids, char_ids=char_ids, piece_ids=piece_ids
        )
        question, passage = question_and_passage(self.config, inputs)
        encoded = self.encoder(**inputs, **kwargs, return_dict=True)
        logits, of_none = self.point(encoded, question, passage)
        logits = logits.masked_fill(~passage[..., None], OUT_OF_REACH)
        starts, ends = torch.where(no_answer_mask(self.config, inputs)[..., None], of_none, logits).unbind(2)
        loss = None
        if start_positions is not None and end_positions is not None:
            loss = span_loss(starts, ends, torch.stack([start_positions.view(-1), end_positions.view(-1)], dim=1))
            loss = self.with_penalty(loss, start_positions, None)
        return SpanOutput(
            loss, starts.contiguous(), ends.contiguous(), encoded.hidden_states, encoded.get("attentions")
        )
