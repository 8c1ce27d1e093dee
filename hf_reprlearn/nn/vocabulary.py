"""The softmax over a vocabulary that ends every language model."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.ops.vocabulary_loss import sampled_loss, sampled_losses, token_losses, vocabulary_loss


class VocabularySoftmax(nn.Module):
    """softmax(E t(h) + b), where t is the `transform`.

    With a `width`, E is a table of its own. Otherwise it is the word vectors, which each call is given (Press & Wolf
    2017). With `num_sampled`, training estimates the softmax from so many words.
    """

    def __init__(
        self, transform: nn.Module, vocab_size: int, width: int | None, has_bias: bool = True, num_sampled: int = 0
    ) -> None:
        super().__init__()
        self.transform = transform
        self.num_sampled = num_sampled if num_sampled < vocab_size else 0
        self.weight = None if width is None else nn.Parameter(torch.empty(vocab_size, width))
        self.bias = nn.Parameter(torch.empty(vocab_size)) if has_bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            nn.init.normal_(self.weight, std=self.weight.size(1) ** -0.5)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, states: Tensor, word_vectors: Tensor | None = None) -> Tensor:
        """Map `(tokens, hidden)` to logits, `(tokens, vocabulary)`."""
        return functional.linear(self.transform(states), self._table(word_vectors), self.bias)

    def loss(self, states: Tensor, labels: Tensor, word_vectors: Tensor | None = None) -> Tensor:
        """Sum the cross-entropies of `(tokens,)` labels."""
        states, table = self.transform(states), self._table(word_vectors)
        if self.training and self.num_sampled:
            return sampled_loss(states, table, labels, self.num_sampled, self.bias)
        return vocabulary_loss(states, table, labels, bias=self.bias)

    def losses(self, states: Tensor, labels: Tensor, word_vectors: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return that sum, and each token's part, which has no gradient."""
        states, table = self.transform(states), self._table(word_vectors)
        if self.training and self.num_sampled:
            each = sampled_losses(states, table, labels, self.num_sampled, self.bias)
            return each.sum(), each.detach()
        return token_losses(states, table, labels, self.bias)

    def _table(self, word_vectors: Tensor | None) -> Tensor:
        if (table := word_vectors if self.weight is None else self.weight) is None:
            raise TypeError("A softmax without a table of its own needs the word vectors.")
        return table
