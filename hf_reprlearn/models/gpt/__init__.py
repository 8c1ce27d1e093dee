"""GPT on our Transformer blocks."""

# ruff: noqa: F403, F405
from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.gpt.configuration_gpt import PackedGptConfig
from hf_reprlearn.models.gpt.modeling_gpt import *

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

register_package(__name__)
