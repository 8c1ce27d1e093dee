"""The config of the Transformer."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.stack import StackConfig
from hf_reprlearn.modeling.translation import TranslatorConfig


@strict
class TransformerConfig(TranslatorConfig, StackConfig):
    """The config of the Transformer, with the fields of `TranslatorConfig` and `StackConfig`.

    The defaults are the base model of Vaswani et al. 2017.

    Args:
        num_decoder_layers: The number of the decoder's layers.
    """

    model_type = "reprlearn-transformer"
    minimums = StackConfig.minimums | {"num_decoder_layers": 1}

    num_decoder_layers: int = 6
