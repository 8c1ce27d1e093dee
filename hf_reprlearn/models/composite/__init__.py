"""Any Hub encoder under our heads."""

# ruff: noqa: F403, F405
from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.composite.configuration_composite import CompositeConfig
from hf_reprlearn.models.composite.modeling_composite import *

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

register_package(__name__)
