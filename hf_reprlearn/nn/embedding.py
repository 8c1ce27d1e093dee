"""Tables of vectors."""

import math
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn


class ZeroEmbedding(nn.Embedding):
    """A table that starts at zero, for vectors or scores that are added to others."""

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)


class WordEmbedding(nn.Embedding):
    """A table of word vectors with word dropout, which trains the vector of unknown words.

    In training, words are replaced by `unknown_id` at random. Lample et al. 2016 do this to words seen once, with
    probability 0.5, so that the model learns what to do with a word it never saw.

    Args:
        vocab_size: The number of token ids.
        embedding_size: The width of a vector.
        unknown_id: The id that replaces a dropped word. None turns word dropout off.
        word_dropout: The probability that any word is replaced.
        first_rare_id: Words with this id or a higher one are rare. None means that none is.
        rare_word_dropout: The probability that a rare word is replaced, if it is above `word_dropout`.

    Attributes:
        before_reading: Set by an optimizer that updates rows only when they are needed. It is called with the ids that
            are about to be read, or with None for the whole table.
    """

    before_reading: Callable[[Tensor | None], None] | None = None

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        unknown_id: int | None = None,
        word_dropout: float = 0.0,
        first_rare_id: int | None = None,
        rare_word_dropout: float = 0.0,
    ) -> None:
        super().__init__(vocab_size, embedding_size)
        self.output_size = embedding_size
        self.unknown_id = unknown_id
        self.word_dropout = word_dropout
        self.first_rare_id = first_rare_id
        self.rare_word_dropout = max(rare_word_dropout, word_dropout)
        self.trained_rows: nn.Parameter | None = None

    def reset_parameters(self) -> None:
        """Give vectors an expected length of 1 (Ma & Hovy 2016). torch's default is far longer, and learns slowly."""
        bound = math.sqrt(3 / self.embedding_dim)
        nn.init.uniform_(self.weight, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        """Look up the vectors of tokens.

        Args:
            input: The token ids, `(batch, length)`.

        Returns:
            `(batch, length, embedding_size)`.
        """
        if self.training and self.unknown_id is not None and self.rare_word_dropout > 0:
            first_rare_id = self.num_embeddings if self.first_rare_id is None else self.first_rare_id
            probability = torch.where(input >= first_rare_id, self.rare_word_dropout, self.word_dropout)
            input = input.masked_fill(torch.rand_like(probability) < probability, self.unknown_id)
        if self.before_reading:
            self.before_reading(input)
        if self.trained_rows is None:
            return super().forward(input)
        count = len(self.trained_rows)
        trained = nn.functional.embedding(input.clamp(max=count - 1), self.trained_rows, sparse=self.sparse)
        return torch.where(input[..., None] < count, trained, super().forward(input))

    @property
    def trained_weights(self) -> Tensor:
        """The parameter that gets the gradient."""
        return self.weight if self.trained_rows is None else self.trained_rows

    @property
    def all_vectors(self) -> Tensor:
        """The whole table as it is now, with a gradient for the rows that are trained."""
        if self.trained_rows is None:
            return self.weight
        return torch.cat([self.trained_rows, self.weight[len(self.trained_rows) :]])

    def train_only(self, count: int | None) -> None:
        """Train only the first `count` vectors, or with None all of them again. This is not saved with the model.

        A large pretrained table would otherwise cost a gradient and two optimizer moments of its size at every step.
        The rows are trained in a parameter of their own, and copied back for evaluation and for saving.
        """
        self._bring_up_to_date()
        self.trained_rows = None if count is None else nn.Parameter(self.weight.detach()[:count].clone())
        self.weight.requires_grad_(count is None)

    def train(self, mode: bool = True) -> Self:
        if self.training and not mode:
            self._bring_up_to_date()
        return super().train(mode)

    def _bring_up_to_date(self) -> None:
        if self.before_reading:
            self.before_reading(None)
        if self.trained_rows is not None:
            self.weight.data[: len(self.trained_rows)] = self.trained_rows.data

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        self._bring_up_to_date()
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination.pop(f"{prefix}trained_rows", None)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        self._bring_up_to_date()
        if self.trained_rows is not None and f"{prefix}weight" in state_dict:
            state_dict[f"{prefix}trained_rows"] = state_dict[f"{prefix}weight"][: len(self.trained_rows)]
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
