"""The config of GPT."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.language_modeling import LanguageModelConfig
from hf_reprlearn.modeling.stack import StackConfig
from hf_reprlearn.nn.transformer import TransformerShape


@strict
class PackedGptConfig(StackConfig, LanguageModelConfig):
    """The config of GPT, with the fields of `StackConfig` and `LanguageModelConfig`.

    The defaults are the smallest GPT-2. The first GPT has `norm_first=False` and 512 positions.
    """

    model_type = "reprlearn-gpt"
    pair_head = "joint"

    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu_new"
    norm_first: bool = True
    positions: str = "learned"
    num_learned_positions: int = 1024
    attention_dropout: float | int = 0.1
    word_dropout: float | int = 0.0
    classifier_dropout: float | int = 0.1
    pooling: str = "last"
    tags_last_token: bool = True

    @property
    def shape(self) -> TransformerShape:
        """Word vectors are scaled up only under sinusoidal positions, which would otherwise outweigh them."""
        return super().shape._replace(scales_embeddings=self.positions != "learned")
