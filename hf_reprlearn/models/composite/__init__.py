"""Any Hub encoder under our heads."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.composite.configuration_composite import CompositeConfig
from hf_reprlearn.models.composite.modeling_composite import (
    CompositeForAutoencoding,
    CompositeForCoreference,
    CompositeForMultipleChoice,
    CompositeForMultiTask,
    CompositeForQuestionAnswering,
    CompositeForSemanticRoles,
    CompositeForSequenceClassification,
    CompositeForTokenClassification,
    CompositeModel,
)

register(
    CompositeModel,
    CompositeForTokenClassification,
    CompositeForMultiTask,
    CompositeForSemanticRoles,
    CompositeForCoreference,
    CompositeForSequenceClassification,
    CompositeForAutoencoding,
    CompositeForMultipleChoice,
    CompositeForQuestionAnswering,
)

__all__ = [
    "CompositeConfig",
    "CompositeForAutoencoding",
    "CompositeForCoreference",
    "CompositeForMultiTask",
    "CompositeForMultipleChoice",
    "CompositeForQuestionAnswering",
    "CompositeForSemanticRoles",
    "CompositeForSequenceClassification",
    "CompositeForTokenClassification",
    "CompositeModel",
]
