"""The input layer of models that read whole words."""

from typing import Any

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.nn import CharCNN, WordEmbedding


@strict
class WordsConfig(ReprlearnConfig):
    """The fields of a model that begins with a table of token vectors. `for_tokenizer` fills in the first four.

    Args:
        vocab_size: The number of token ids.
        pad_token_id: The id of padding.
        unk_token_id: The id that replaces a dropped word. None turns word dropout off.
        first_rare_token_id: Tokens from this id on are rare. None means that none is.
        word_dropout: The chance that any word is trained as unknown.
        rare_word_dropout: The chance that a rare word is.
    """

    vocab_size: int = 30000
    pad_token_id: int | None = 0
    unk_token_id: int | None = None
    first_rare_token_id: int | None = None
    word_dropout: float | int = 0.05
    rare_word_dropout: float | int = 0.5

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        return super().tokenizer_settings(tokenizer) | {
            "unk_token_id": tokenizer.unk_token_id,
            "first_rare_token_id": tokenizer.init_kwargs.get("first_rare_id"),
        }


@strict
class EmbedderConfig(WordsConfig):
    """The fields of a model that begins with words and characters, beside those of `WordsConfig`.

    Args:
        embedding_size: The width of a word's vector.
        char_num_filters: The character CNN's filters for each kernel size. 0 leaves the CNN out.
        char_kernel_sizes: The widths of its filters, in bytes.
        char_embedding_size: The width of a byte's vector.
    """

    minimums = {"vocab_size": 1, "embedding_size": 1, "char_embedding_size": 1}

    embedding_size: int = 100
    char_num_filters: int = 100
    char_kernel_sizes: list[int] | tuple[int, ...] = (3,)
    char_embedding_size: int = 32

    def validate_characters(self) -> None:
        if self.char_num_filters < 0:
            raise ValueError(f"char_num_filters={self.char_num_filters} is negative; give 0 for no character CNN.")
        if min(self.char_kernel_sizes, default=0) < 1:
            raise ValueError(f"char_kernel_sizes={self.char_kernel_sizes} needs widths of 1 or more, such as [3].")

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        settings = super().tokenizer_settings(tokenizer)
        return settings if "char_ids" in tokenizer.model_input_names else settings | {"char_num_filters": 0}

    @property
    def uses_characters(self) -> bool:
        return self.char_num_filters > 0


def required(name: str, ids: Tensor | None) -> Tensor:
    if ids is None:
        raise UserError(
            f"This model needs `{name}`, and got none. Pass it everything that its own tokenizer returns, "
            "and `import hf_reprlearn` before loading that tokenizer."
        )
    return ids


def given_tokens(input_ids: Tensor | None, inputs_embeds: Tensor | None) -> Tensor:
    """Return whichever of the two is given, as a `(batch, length)` tensor whose shape and device alone matter."""
    if input_ids is not None and inputs_embeds is None:
        return input_ids
    if input_ids is not None or inputs_embeds is None:
        raise UserError("Pass exactly one of `input_ids` and `inputs_embeds`.")
    if inputs_embeds.ndim != 3:
        raise UserError(f"inputs_embeds has the shape {tuple(inputs_embeds.shape)}. It must be (batch, length, width).")
    return inputs_embeds[..., 0]


class Embedder(nn.ModuleDict):
    """Joins named sources that each give one vector for each token.

    A source is a module with an `output_size`, and is named after the tokenizer output that it reads.
    """

    @property
    def output_size(self) -> int:
        """The width of the joined vector."""
        return sum(source.output_size for source in self.values())  # type: ignore[misc]

    def forward(self, inputs_embeds: Tensor | None = None, **inputs: Tensor | None) -> Tensor:
        """Map each source's `(batch, length, ...)` ids to `(batch, length, output_size)`.

        `inputs_embeds` take the place of the vectors of `input_ids`. The other sources still read their ids.
        """
        given = {}
        if "input_ids" in self:
            given_tokens(inputs.get("input_ids"), inputs_embeds)
            given = {} if inputs_embeds is None else {"input_ids": inputs_embeds}
        elif inputs_embeds is not None:
            raise UserError("This model has no word vectors for `inputs_embeds` to replace. Leave it out.")
        vectors = [
            given[name] if name in given else source(required(name, inputs.get(name))) for name, source in self.items()
        ]
        return torch.cat(vectors, dim=-1) if len(vectors) > 1 else vectors[0]


def word_embedding(config: PreTrainedConfig) -> WordEmbedding:
    """Build the source for `input_ids` that a config describes."""
    return WordEmbedding(
        config.vocab_size,
        config.embedding_size,
        unknown_id=config.unk_token_id,
        word_dropout=config.word_dropout,
        first_rare_id=config.first_rare_token_id,
        rare_word_dropout=config.rare_word_dropout,
    )


def words_and_characters(config: EmbedderConfig) -> Embedder:
    """Build an input layer that concatenates each word's embedding and a character CNN's output.

    Args:
        config: Gives the sizes. With `char_num_filters=0` there is no character CNN.

    Returns:
        A module that maps `input_ids` and `char_ids`, as keywords, to `(batch, length, output_size)`. Its
            `output_size` is an attribute.
    """
    embedder = Embedder({"input_ids": word_embedding(config)})
    if config.char_num_filters:
        embedder["char_ids"] = CharCNN(config.char_embedding_size, config.char_num_filters, config.char_kernel_sizes)
    return embedder


class EmbedderMixin:
    """Defines `get_input_embeddings` and `set_input_embeddings` for an encoder whose input layer is `self.embedder`.

    List it before the base class.
    """

    embedder: Embedder

    def get_input_embeddings(self) -> nn.Module:
        return self.embedder["input_ids"]

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.embedder["input_ids"] = value
