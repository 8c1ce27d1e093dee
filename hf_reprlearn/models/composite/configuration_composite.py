"""The config of a Hub encoder under one of our heads."""

import copy
from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from hf_reprlearn.modeling.autoencoding import LatentConfig


@strict
class CompositeConfig(LatentConfig):
    """Holds the config of any model that `AutoModel` builds.

    Args:
        encoder_config: That config, or its dictionary.
        num_decoder_layers: The layers of an autoencoder's decoder.
    """

    model_type = "reprlearn-composite"
    minimums = {"num_decoder_layers": 1}
    sub_configs_defaults = {"encoder_config": SubConfigSpec(AutoConfig, model_type="bert")}

    encoder_config: dict | PreTrainedConfig | None = None
    classifier_dropout: float | int = 0.1
    pooling: str = "mean"
    num_decoder_layers: int = 1

    def __post_init__(self, **kwargs: Any) -> None:
        # The base class resets a sub-config's attention implementation. Done to the config of a live BERT, that makes
        # it ignore the padding mask.
        self.encoder_config = copy.deepcopy(self.encoder_config)
        super().__post_init__(**kwargs)

    def get_text_config(self, *args: Any, **kwargs: Any) -> PreTrainedConfig:
        """Return the encoder's config, where transformers looks for the vocabulary and the special tokens."""
        return self.encoder_config

    @property
    def hidden_size(self) -> int:
        """The width of the encoder's output."""
        return self.get_text_config().hidden_size
