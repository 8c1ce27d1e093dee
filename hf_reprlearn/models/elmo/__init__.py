"""ELMo, the bidirectional language model over characters."""

# ruff: noqa: F403, F405
from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.elmo.configuration_elmo import ElmoConfig
from hf_reprlearn.models.elmo.modeling_elmo import *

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

register_package(__name__)
