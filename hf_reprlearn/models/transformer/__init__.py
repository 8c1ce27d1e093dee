"""The Transformer: an encoder for any head, and the whole model for translation."""

# ruff: noqa: F403, F405
from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.transformer.configuration_transformer import TransformerConfig
from hf_reprlearn.models.transformer.modeling_transformer import *

__all__ = [
    "TransformerConfig",
    "TransformerForAutoencoding",
    "TransformerForCoreference",
    "TransformerForMultiTask",
    "TransformerForMultipleChoice",
    "TransformerForQuestionAnswering",
    "TransformerForSemanticRoles",
    "TransformerForSequenceClassification",
    "TransformerForTokenClassification",
    "TransformerForTranslation",
    "TransformerModel",
]

register_package(__name__)
