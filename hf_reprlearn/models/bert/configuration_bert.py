"""The config of BERT."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.language_modeling import LanguageModelConfig
from hf_reprlearn.modeling.stack import StackConfig
from hf_reprlearn.nn.transformer import TransformerShape


@strict
class PackedBertConfig(StackConfig, LanguageModelConfig):
    """The config of BERT, with the fields of `StackConfig` and `LanguageModelConfig`. The defaults are BERT-base.

    Args:
        type_vocab_size: The number of segment embeddings.
        next_sentence_head: Whether the masked language model also tells if its second text follows the first.
    """

    model_type = "reprlearn-bert"
    not_in_recipes = LanguageModelConfig.not_in_recipes | {"next_sentence_head", "type_vocab_size"}
    minimums = StackConfig.minimums | {"type_vocab_size": 1}
    pair_head = "joint"

    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    layer_norm_eps: float | int = 1e-12
    positions: str = "learned"
    attention_dropout: float | int = 0.1
    word_dropout: float | int = 0.0
    classifier_dropout: float | int = 0.1
    pooling: str = "first"
    type_vocab_size: int = 2
    next_sentence_head: bool = False

    @property
    def shape(self) -> TransformerShape:
        """Word vectors are scaled up only under sinusoidal positions, which would otherwise outweigh them."""
        return super().shape._replace(scales_embeddings=self.positions != "learned", normalizes_embeddings=True)
