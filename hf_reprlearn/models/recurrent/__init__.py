"""Elman, GRU and LSTM encoders over words and characters."""

# ruff: noqa: F403, F405
from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.recurrent.configuration_recurrent import RecurrentConfig
from hf_reprlearn.models.recurrent.modeling_recurrent import *

__all__ = [
    "RecurrentConfig",
    "RecurrentForCausalLM",
    "RecurrentForCoreference",
    "RecurrentForMultiTask",
    "RecurrentForMultipleChoice",
    "RecurrentForQuestionAnswering",
    "RecurrentForSemanticRoles",
    "RecurrentForSequenceClassification",
    "RecurrentForSkipThought",
    "RecurrentForTokenClassification",
    "RecurrentModel",
]

register_package(__name__)
