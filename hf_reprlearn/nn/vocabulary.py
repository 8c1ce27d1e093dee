"""The softmax over a vocabulary that ends every language model."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.ops.vocabulary_loss import sampled_losses, token_losses, vocabulary_loss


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
        self.is_tied = width is None
        if width is not None:
            self.weight = nn.Parameter(torch.empty(vocab_size, width))
        self.bias = nn.Parameter(torch.empty(vocab_size)) if has_bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if not self.is_tied:
            nn.init.normal_(self.weight, std=self.weight.size(1) ** -0.5)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def tie_to(self, table: nn.Module) -> None:
        """Show a table's vectors as this layer's `weight`, and use them in calls that give none. They are not saved."""
        self.tied_to = (table,)  # in a tuple, or it would become a submodule

    def __getattr__(self, name: str) -> Any:
        is_shown = name == "weight" and self.is_tied and "tied_to" in vars(self)
        return self.tied_to[0].weight if is_shown else super().__getattr__(name)

    def forward(
        self,
        states: Tensor,
        word_vectors: Tensor | None = None,
        labels: Tensor | None = None,
        smoothing: float = 0.0,
        by_token: bool = False,
    ) -> Any:
        """Map `(tokens, hidden)` to logits, `(tokens, vocabulary)`.

        `loss` and `losses` come through here too, since FSDP and `device_map` provide the weights only during a call.
        """
        if (table := word_vectors if self.is_tied else None) is None and not hasattr(self, "weight"):
            raise TypeError("A softmax without a table of its own needs the word vectors.")
        states, table = self.transform(states), self.weight if table is None else table
        if labels is None:
            return functional.linear(states, table, self.bias)
        if self.training and self.num_sampled:
            each = sampled_losses(states, table, labels, self.num_sampled, self.bias)
            return (each.sum(), each.detach()) if by_token else each.sum()
        if by_token:
            return token_losses(states, table, labels, self.bias)
        return vocabulary_loss(states, table, labels, smoothing, self.bias)

    def loss(
        self, states: Tensor, labels: Tensor, word_vectors: Tensor | None = None, smoothing: float = 0.0
    ) -> Tensor:
        """Sum the cross-entropies of `(tokens,)` labels. Only the whole softmax has `smoothing`."""
        return self(states, word_vectors, labels, smoothing)

    def losses(self, states: Tensor, labels: Tensor, word_vectors: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return that sum, and each token's part, which has no gradient."""
        return self(states, word_vectors, labels, by_token=True)


class LinearSoftmax(VocabularySoftmax):
    """softmax(E h), whose own table starts as the weight of an `nn.Linear` does."""

    def __init__(self, vocab_size: int, width: int | None) -> None:
        super().__init__(nn.Identity(), vocab_size, width, has_bias=False)

    def reset_parameters(self) -> None:
        if not self.is_tied:
            nn.init.kaiming_uniform_(self.weight, a=5**0.5)
