"""ELMo, the bidirectional language model over characters."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.elmo.configuration_elmo import ElmoConfig
from hf_reprlearn.models.elmo.modeling_elmo import (
    ElmoForCoreference,
    ElmoForMultipleChoice,
    ElmoForMultiTask,
    ElmoForPreTraining,
    ElmoForQuestionAnswering,
    ElmoForSemanticRoles,
    ElmoForSequenceClassification,
    ElmoForTokenClassification,
    ElmoModel,
)

register(
    ElmoModel,
    ElmoForMultipleChoice,
    ElmoForPreTraining,
    ElmoForQuestionAnswering,
    ElmoForSequenceClassification,
    ElmoForTokenClassification,
    ElmoForMultiTask,
    ElmoForSemanticRoles,
    ElmoForCoreference,
)

__all__ = [
    "ElmoConfig",
    "ElmoForCoreference",
    "ElmoForMultiTask",
    "ElmoForMultipleChoice",
    "ElmoForPreTraining",
    "ElmoForQuestionAnswering",
    "ElmoForSemanticRoles",
    "ElmoForSequenceClassification",
    "ElmoForTokenClassification",
    "ElmoModel",
]
