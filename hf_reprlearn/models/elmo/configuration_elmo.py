"""The config of ELMo."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.language_modeling import LanguageModelConfig
from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.recurrent import check_shape
from hf_reprlearn.text.characters import WORD_WIDTH


@strict
class ElmoConfig(LanguageModelConfig):
    """The shape of ELMo, which reads only characters. Its vocabulary is the softmax's. The defaults are the paper's.

    Args:
        char_embedding_size: The width of a byte's vector.
        char_kernel_sizes: The widths of the character CNN's filters, in bytes.
        char_filter_counts: How many filters have each width.
        char_activation: The activation after the filters' max pooling, such as "relu" or "tanh".
        num_highway_layers: The number of highway layers above the character CNN.
        hidden_size: The width of the output. Each direction has half of it.
        intermediate_size: The width of an LSTM's cell.
        num_hidden_layers: The LSTM layers of each direction.
        cell_clip: The largest absolute value of an LSTM's cell, or None for no limit.
        projection_clip: The largest absolute value of an LSTM's output, or None for no limit.
        residual: Whether the layers above the first have a residual connection.
        dropout: Dropout on the input of each LSTM and of the softmax.
    """

    model_type = "reprlearn-elmo"
    reads_word_ids = False
    not_in_recipes = LanguageModelConfig.not_in_recipes | {"word_dropout", "rare_word_dropout", "tie_word_embeddings"}
    minimums = {"hidden_size": 2, "num_highway_layers": 0} | dict.fromkeys(
        ("vocab_size", "char_embedding_size", "intermediate_size", "num_hidden_layers"), 1
    )
    bidirectional = True

    char_embedding_size: int = 16
    char_kernel_sizes: list[int] | tuple[int, ...] = (1, 2, 3, 4, 5, 6, 7)
    char_filter_counts: list[int] | tuple[int, ...] = (32, 32, 64, 128, 256, 512, 1024)
    char_activation: str = "relu"
    num_highway_layers: int = 2
    hidden_size: int = 1024
    intermediate_size: int = 4096
    num_hidden_layers: int = 2
    cell_clip: float | int | None = 3.0
    projection_clip: float | int | None = 3.0
    residual: bool = True
    dropout: float | int = 0.1
    tie_word_embeddings: bool = False

    def validate_shape(self) -> None:
        widths, counts = self.char_kernel_sizes, self.char_filter_counts
        check_shape("lstm", self.hidden_size, bidirectional=True)
        if len(widths) != len(counts) or min([*widths, *counts], default=0) < 1 or max(widths) > WORD_WIDTH:
            raise ValueError(
                f"char_kernel_sizes={widths} needs widths from 1 to {WORD_WIDTH}, and char_filter_counts={counts} a "
                "count for each."
            )
        self.check_choices(char_activation=ACTIVATIONS)
        for name in ("cell_clip", "projection_clip"):
            if (limit := getattr(self, name)) is not None and limit <= 0:
                raise ValueError(f"{name}={limit} would leave only zeros; give more than 0, or null.")
        if self.tie_word_embeddings:
            raise ValueError("ELMo has no word vectors to tie; leave tie_word_embeddings out.")

    @property
    def uses_characters(self) -> bool:
        return True
