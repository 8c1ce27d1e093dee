"""GPT on our Transformer blocks."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.gpt.configuration_gpt import PackedGptConfig
from hf_reprlearn.models.gpt.modeling_gpt import (
    PackedGptForCausalLM,
    PackedGptForMultipleChoice,
    PackedGptForQuestionAnswering,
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
)

__all__ = [
    "PackedGptConfig",
    "PackedGptForCausalLM",
    "PackedGptForMultipleChoice",
    "PackedGptForQuestionAnswering",
    "PackedGptForSequenceClassification",
    "PackedGptForTokenClassification",
    "PackedGptModel",
]
