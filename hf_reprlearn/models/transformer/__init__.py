"""The Transformer: an encoder for any head, and the whole model for translation."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.transformer.configuration_transformer import TransformerConfig
from hf_reprlearn.models.transformer.modeling_transformer import (
    TransformerForMultipleChoice,
    TransformerForQuestionAnswering,
    TransformerForSequenceClassification,
    TransformerForTokenClassification,
    TransformerForTranslation,
    TransformerModel,
)

register(
    TransformerModel,
    TransformerForMultipleChoice,
    TransformerForQuestionAnswering,
    TransformerForSequenceClassification,
    TransformerForTokenClassification,
    TransformerForTranslation,
)

__all__ = [
    "TransformerConfig",
    "TransformerForMultipleChoice",
    "TransformerForQuestionAnswering",
    "TransformerForSequenceClassification",
    "TransformerForTokenClassification",
    "TransformerForTranslation",
    "TransformerModel",
]
