"""The table of word vectors."""

import math

import torch
from torch import Tensor, nn


class WordEmbedding(nn.Embedding):
    """Word vectors that also learn one for unknown words.

    In training any word is replaced by `unknown_id` with probability `word_dropout`, and a rare word (an id of
    `first_rare_id` or more) with probability `rare_word_dropout` if that is higher. Lample et al. 2016 do the latter to
    words seen once, with probability 0.5, so that the model learns what to do with a word it never saw.
    """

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
        self.first_rare_id = vocab_size if first_rare_id is None else first_rare_id
        self.rare_word_dropout = max(rare_word_dropout, word_dropout)

    def reset_parameters(self) -> None:
        """Give vectors an expected length of 1 (Ma & Hovy 2016). torch's default is far longer, and learns slowly."""
        bound = math.sqrt(3 / self.embedding_dim)
        nn.init.uniform_(self.weight, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        """Map `(batch, length)` ids to `(batch, length, embedding_size)`."""
        if self.training and self.unknown_id is not None and self.rare_word_dropout > 0:
            probability = torch.where(input >= self.first_rare_id, self.rare_word_dropout, self.word_dropout)
            input = input.masked_fill(torch.rand_like(probability) < probability, self.unknown_id)
        return super().forward(input)
