"""Vectors of hashed character n-grams (Bojanowski et al. 2017)."""

import torch
from torch import Tensor, nn


class NgramEmbedding(nn.Module):
    """A table with a row for each of `buckets`, which are sorted. Any other bucket has a vector of zeros.

    The original keeps two million rows, of which a small corpus reaches one in ten, and leaves the rest random.
    """

    buckets: Tensor

    def __init__(self, num_rows: int, embedding_size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(num_rows, embedding_size))
        self.register_buffer("buckets", torch.arange(num_rows))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -1 / self.weight.size(1), 1 / self.weight.size(1))

    def forward(self, ngram_ids: Tensor) -> Tensor:
        """Average the vectors of `(words, width)` ids, each a bucket plus one or a zero of padding."""
        rows = torch.searchsorted(self.buckets, ngram_ids - 1).clamp(max=len(self.buckets) - 1)
        shares = (self.buckets[rows] == ngram_ids - 1) / (ngram_ids > 0).sum(1, keepdim=True).clamp(min=1)
        return nn.functional.embedding_bag(rows, self.weight, mode="sum", per_sample_weights=shares.to(self.weight))


class SubwordEmbedding(NgramEmbedding):
    """Also knows the n-grams of each word in a vocabulary: word i has `rows[offsets[i] : offsets[i + 1]]`."""

    offsets: Tensor
    rows: Tensor

    def __init__(self, num_rows: int, embedding_size: int, vocab_size: int, num_word_ngrams: int) -> None:
        super().__init__(num_rows, embedding_size)
        self.register_buffer("offsets", torch.zeros(vocab_size + 1, dtype=torch.int64))
        self.register_buffer("rows", torch.zeros(num_word_ngrams, dtype=torch.int32))

    def compose(self, ids: Tensor, own: Tensor) -> Tensor:
        """Average each word's `own` vector, `(words, embedding_size)`, with those of its n-grams."""
        counts = self.offsets[ids + 1] - self.offsets[ids]
        starts = counts.cumsum(0) - counts
        places = (self.offsets[ids] - starts).repeat_interleave(counts)
        places += torch.arange(len(places), device=ids.device)
        total = nn.functional.embedding_bag(self.rows[places].long(), self.weight, starts, mode="sum")
        return (own + total) / (counts[:, None] + 1)
