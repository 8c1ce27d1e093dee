"""Elman, GRU and LSTM encoders over words and characters."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.recurrent.configuration_recurrent import RecurrentConfig
from hf_reprlearn.models.recurrent.modeling_recurrent import (
    RecurrentForCausalLM,
    RecurrentForCoreference,
    RecurrentForMultipleChoice,
    RecurrentForMultiTask,
    RecurrentForQuestionAnswering,
    RecurrentForSemanticRoles,
    RecurrentForSequenceClassification,
    RecurrentForSkipThought,
    RecurrentForTokenClassification,
    RecurrentModel,
)

register(
    RecurrentModel,
    RecurrentForTokenClassification,
    RecurrentForMultiTask,
    RecurrentForSemanticRoles,
    RecurrentForCoreference,
    RecurrentForSequenceClassification,
    RecurrentForMultipleChoice,
    RecurrentForQuestionAnswering,
    RecurrentForCausalLM,
    RecurrentForSkipThought,
)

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
