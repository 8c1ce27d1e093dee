"""BERT on our Transformer blocks."""

# ruff: noqa: F403, F405
from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.bert.configuration_bert import PackedBertConfig
from hf_reprlearn.models.bert.modeling_bert import *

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

register_package(__name__)
