"""GPT on our Transformer blocks."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.gpt.configuration_gpt import PackedGptConfig
from hf_reprlearn.models.gpt.modeling_gpt import (
    PackedGptForCausalLM,
    PackedGptForCoreference,
    PackedGptForMultipleChoice,
    PackedGptForMultiTask,
    PackedGptForQuestionAnswering,
    PackedGptForSemanticRoles,
    PackedGptForSequenceClassification,
    PackedGptForTokenClassification,
    PackedGptModel,
)

register(
    PackedGptModel,
    PackedGptForCausalLM,
    PackedGptForMultipleChoice,
    PackedGptForQuestionAnswering,
    PackedGptForSequenceClassification,
    PackedGptForTokenClassification,
    PackedGptForMultiTask,
    PackedGptForSemanticRoles,
    PackedGptForCoreference,
)

__all__ = [
    "PackedGptConfig",
    "PackedGptForCausalLM",
    "PackedGptForCoreference",
    "PackedGptForMultiTask",
    "PackedGptForMultipleChoice",
    "PackedGptForQuestionAnswering",
    "PackedGptForSemanticRoles",
    "PackedGptForSequenceClassification",
    "PackedGptForTokenClassification",
    "PackedGptModel",
]
