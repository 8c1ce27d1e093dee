"""The config of the recurrent encoder."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.embedder import EmbedderConfig
from hf_reprlearn.nn.recurrent import check_shape


@strict
class RecurrentConfig(EmbedderConfig):
    """The shape of a recurrent encoder, beside the fields of `EmbedderConfig`.

    Args:
        cell: "lstm", "gru" or "rnn" (Elman's, with tanh).
        hidden_size: The width of the output. Two directions get half of it each.
        num_hidden_layers: The number of recurrent layers.
        bidirectional: Whether each layer also reads from right to left.
        dropout: Dropout on the embeddings and on each layer's output.
        variational_dropout: Whether that dropout drops the same features at every step of a sentence.
    """

    model_type = "reprlearn-recurrent"
    minimums = EmbedderConfig.minimums | {"hidden_size": 1, "num_hidden_layers": 1}

    cell: str = "lstm"
    hidden_size: int = 256
    num_hidden_layers: int = 1
    bidirectional: bool = True
    dropout: float | int = 0.3
    variational_dropout: bool = True

    def validate_shape(self) -> None:
        check_shape(self.cell, self.hidden_size, self.bidirectional)
