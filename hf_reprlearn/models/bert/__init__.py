"""BERT on our Transformer blocks."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.bert.configuration_bert import PackedBertConfig
from hf_reprlearn.models.bert.modeling_bert import (
    PackedBertForMaskedLM,
    PackedBertForMultipleChoice,
    PackedBertForQuestionAnswering,
    PackedBertForSequenceClassification,
    PackedBertForTokenClassification,
    PackedBertModel,
)

register(
    PackedBertModel,
    PackedBertForMaskedLM,
    PackedBertForMultipleChoice,
    PackedBertForQuestionAnswering,
    PackedBertForSequenceClassification,
    PackedBertForTokenClassification,
)

__all__ = [
    "PackedBertConfig",
    "PackedBertForMaskedLM",
    "PackedBertForMultipleChoice",
    "PackedBertForQuestionAnswering",
    "PackedBertForSequenceClassification",
    "PackedBertForTokenClassification",
    "PackedBertModel",
]
