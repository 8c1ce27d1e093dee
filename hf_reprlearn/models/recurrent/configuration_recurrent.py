"""The config of the recurrent encoder."""

from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.modeling.base import ReprlearnConfig
from hf_reprlearn.nn.recurrent import CELLS


@strict
class RecurrentConfig(ReprlearnConfig):
    """The shape of a recurrent encoder. `RecurrentConfig.for_tokenizer` fills in the first four fields.

    Args:
        vocab_size: The number of token ids.
        pad_token_id: The id of padding.
        unk_token_id: The id that replaces a dropped word. None turns word dropout off.
        first_rare_token_id: Tokens from this id on are rare. None means that none is.
        embedding_size: The width of a word's vector.
        char_num_filters: The character CNN's filters for each kernel size. 0 leaves the CNN out.
        char_kernel_sizes: The widths of its filters, in bytes.
        char_embedding_size: The width of a byte's vector.
        cell: "lstm", "gru" or "rnn" (Elman's, with tanh).
        hidden_size: The width of the output. Two directions get half of it each.
        num_hidden_layers: The number of recurrent layers.
        bidirectional: Whether each layer also reads from right to left.
        dropout: Dropout on the embeddings and on each layer's output.
        variational_dropout: Whether that dropout drops the same features at every step of a sentence.
        word_dropout: The chance that any word is trained as unknown.
        rare_word_dropout: The chance that a rare word is.
    """

    model_type = "reprlearn-recurrent"

    vocab_size: int = 30000
    pad_token_id: int | None = 0
    unk_token_id: int | None = None
    first_rare_token_id: int | None = None
    embedding_size: int = 100
    char_num_filters: int = 100
    char_kernel_sizes: list[int] | tuple[int, ...] = (3,)
    char_embedding_size: int = 32
    cell: str = "lstm"
    hidden_size: int = 256
    num_hidden_layers: int = 1
    bidirectional: bool = True
    dropout: float | int = 0.3
    variational_dropout: bool = True
    word_dropout: float | int = 0.05
    rare_word_dropout: float | int = 0.5

    def validate_shape(self) -> None:
        if self.cell not in CELLS:
            raise ValueError(f"cell={self.cell!r} is not a recurrent cell; choose from {', '.join(CELLS)}.")
        for name in ("vocab_size", "embedding_size", "char_embedding_size", "hidden_size", "num_hidden_layers"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name}={getattr(self, name)} is too small; give 1 or more.")
        if self.char_num_filters < 0:
            raise ValueError(f"char_num_filters={self.char_num_filters} is negative; give 0 for no character CNN.")
        if min(self.char_kernel_sizes, default=0) < 1:
            raise ValueError(f"char_kernel_sizes={self.char_kernel_sizes} needs widths of 1 or more, such as [3].")
        if self.bidirectional and self.hidden_size % 2:
            raise ValueError(
                f"hidden_size={self.hidden_size} cannot be split across two directions; try {self.hidden_size + 1}."
            )

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        settings = super().tokenizer_settings(tokenizer) | {
            "unk_token_id": tokenizer.unk_token_id,
            "first_rare_token_id": tokenizer.init_kwargs.get("first_rare_id"),
        }
        return settings if "char_ids" in tokenizer.model_input_names else settings | {"char_num_filters": 0}

    @property
    def uses_characters(self) -> bool:
        return self.char_num_filters > 0
