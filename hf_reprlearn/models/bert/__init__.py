"""BERT on our Transformer blocks."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.bert.configuration_bert import PackedBertConfig
from hf_reprlearn.models.bert.modeling_bert import (
    PackedBertForCoreference,
    PackedBertForMaskedLM,
    PackedBertForMultipleChoice,
    PackedBertForMultiTask,
    PackedBertForQuestionAnswering,
    PackedBertForSemanticRoles,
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
    PackedBertForMultiTask,
    PackedBertForSemanticRoles,
    PackedBertForCoreference,
)

__all__ = [
    "PackedBertConfig",
    "PackedBertForCoreference",
    "PackedBertForMaskedLM",
    "PackedBertForMultiTask",
    "PackedBertForMultipleChoice",
    "PackedBertForQuestionAnswering",
    "PackedBertForSemanticRoles",
    "PackedBertForSequenceClassification",
    "PackedBertForTokenClassification",
    "PackedBertModel",
]
