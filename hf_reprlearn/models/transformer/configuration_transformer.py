"""The config of the Transformer."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.stack import StackConfig
from hf_reprlearn.modeling.translation import TranslatorConfig


@strict
class TransformerConfig(TranslatorConfig, StackConfig):
    """The fields of `TranslatorConfig` and `StackConfig`, and one more. The defaults are the paper's base model.

    Args:
        num_decoder_layers: The decoder's layers.
    """

    model_type = "reprlearn-transformer"
    minimums = StackConfig.minimums | {"num_decoder_layers": 1}

    num_decoder_layers: int = 6
