"""The Transformer: an encoder for any head, and the whole model for translation."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.transformer.configuration_transformer import TransformerConfig
from hf_reprlearn.models.transformer.modeling_transformer import (
    TransformerForAutoencoding,
    TransformerForCoreference,
    TransformerForMultipleChoice,
    TransformerForMultiTask,
    TransformerForQuestionAnswering,
    TransformerForSemanticRoles,
    TransformerForSequenceClassification,
    TransformerForTokenClassification,
    TransformerForTranslation,
    TransformerModel,
)

register(
    TransformerModel,
    TransformerForAutoencoding,
    TransformerForMultipleChoice,
    TransformerForQuestionAnswering,
    TransformerForSequenceClassification,
    TransformerForTokenClassification,
    TransformerForMultiTask,
    TransformerForSemanticRoles,
    TransformerForCoreference,
    TransformerForTranslation,
)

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
