"""The config of the Transformer."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.translation import TranslatorConfig
from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.positions import POSITIONS
from hf_reprlearn.nn.transformer import TransformerShape


@strict
class TransformerConfig(TranslatorConfig):
    """The shape of a Transformer, beside the fields of `TranslatorConfig`. The defaults are the paper's base model.

    Args:
        hidden_size: The width of every vector, the paper's d_model.
        num_hidden_layers: The encoder's layers.
        num_decoder_layers: The decoder's layers.
        num_attention_heads: The heads of each attention, which divide `hidden_size` among them.
        intermediate_size: The width inside a feed-forward network, the paper's d_ff.
        hidden_act: Its activation: "relu", "gelu", "tanh" or "sigmoid".
        norm_first: Whether layer norm comes before each sublayer, and not after its residual connection.
        positions: "sinusoidal" or "learned".
        num_learned_positions: The longest text, if positions are learned.
        dropout: Dropout on the embeddings and on each sublayer's output.
        attention_dropout: Dropout on the weights of attention.
    """

    model_type = "reprlearn-transformer"
    minimums = dict.fromkeys(
        (
            *("vocab_size", "hidden_size", "num_hidden_layers", "num_decoder_layers", "num_attention_heads"),
            *("intermediate_size", "num_learned_positions"),
        ),
        1,
    )

    hidden_size: int = 512
    num_hidden_layers: int = 6
    num_decoder_layers: int = 6
    num_attention_heads: int = 8
    intermediate_size: int = 2048
    hidden_act: str = "relu"
    norm_first: bool = False
    positions: str = "sinusoidal"
    num_learned_positions: int = 512
    dropout: float | int = 0.1
    attention_dropout: float | int = 0.0

    def validate_shape(self) -> None:
        size, heads = self.hidden_size, max(self.num_attention_heads, 1)
        if size % heads:
            below = size - size % heads
            raise ValueError(
                f"hidden_size={size} cannot be split across num_attention_heads={heads}; try {below or heads} or "
                f"{(below or heads) + heads}."
            )
        for name, known in (("positions", POSITIONS), ("hidden_act", tuple(ACTIVATIONS))):
            if getattr(self, name) not in known:
                raise ValueError(f"{name}={getattr(self, name)!r} is unknown; choose from {', '.join(known)}.")

    @property
    def embedding_size(self) -> int:
        return self.hidden_size

    @property
    def max_position_embeddings(self) -> int:
        """The longest text, under its stock name. As with T5, the name is missing if there is no limit."""
        if self.positions != "learned":
            raise AttributeError("Sinusoidal positions have no limit.")
        return self.num_learned_positions

    @property
    def shape(self) -> TransformerShape:
        return TransformerShape(
            self.hidden_size,
            self.num_attention_heads,
            self.intermediate_size,
            self.hidden_act,
            self.norm_first,
            self.dropout,
            self.attention_dropout,
            getattr(self, "max_position_embeddings", None),
        )
