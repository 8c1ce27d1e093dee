"""Vectors of spans, and scores of pairs of them (Lee et al. 2017, section 4)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.embedding import ZeroEmbedding
from hf_reprlearn.ops.mentions import windows

_DISTANCES = (1, 2, 3, 4, 7, 15, 31, 63)  # the last of each bucket
_SPELLINGS = 3


class Mentions(NamedTuple):
    """Spans in the order of their text. Each field has a row for each.

    Args:
        vectors: `(mentions, span_size)`.
        scores: That it is a mention at all.
        spellings: `(mentions, 3)` hashes: of its first word, its last word, and all its words.
        documents: A number that is equal within a document.
    """

    vectors: Tensor
    scores: Tensor
    spellings: Tensor
    documents: Tensor


class Scorer(nn.Sequential):
    """Turns a hidden layer into one number. The paper has two layers, and Joshi et al. 2019 have one.

    The ReLU is leaky, since nearly all spans and pairs are negative examples, which switch plain ones off.
    """

    def __init__(self, size: int, dropout: float) -> None:
        super().__init__(nn.LeakyReLU(0.2), FastDropout(dropout), nn.Linear(size, 1))


class SpanEncoder(nn.Module):
    """g = [x[first]; x[last]; sum_t a[t] x[t]; φ(width)], where a is a softmax over the span that finds its head.

    Here g is projected to `span_size`, which can be done once for each word, and normalised, since pairs multiply it.
    The paper's sum is over embeddings, and this one is over the encoder's vectors, which every encoder has.
    """

    def __init__(self, hidden_size: int, span_size: int, max_width: int) -> None:
        super().__init__()
        self.parts = nn.Linear(hidden_size, 3 * span_size)
        self.headness = nn.Linear(hidden_size, 1, bias=False)
        self.width = ZeroEmbedding(max_width, span_size)

    def forward(self, words: Tensor) -> Tensor:
        """Map `(batch, words, hidden)` to `(batch, words, widths, span_size)`: the spans that start at each word."""
        widths = self.width(torch.arange(self.width.num_embeddings, device=words.device))
        first, last, inner = self.parts(words).chunk(3, dim=2)
        beyond = torch.ones(len(widths), len(widths), dtype=torch.bool, device=words.device).triu(1)
        scores = windows(self.headness(words)[..., 0], len(widths))[:, :, None]  # (batch, words, 1, widths)
        heads = scores.masked_fill(beyond, -math.inf).softmax(3) @ windows(inner, len(widths))
        spans = heads + windows(last, len(widths)) + first[:, :, None] + widths
        return functional.layer_norm(spans, spans.shape[-1:])


class AntecedentScorer(nn.Module):
    """s(i, j) = s_m(i) + s_m(j) + FFNN([g_i; g_j; g_i ∘ g_j; φ(i, j)]), and 0 for having no antecedent.

    φ is the distance. In place of the paper's speakers and genre, which raw text lacks, it also says which of the two
    spans' `spellings` are equal.
    """

    def __init__(self, span_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.alone = nn.Linear(span_size, 2 * size)
        self.product = nn.Linear(span_size, size, bias=False)
        self.distance = ZeroEmbedding(len(_DISTANCES) + 1, size)
        self.matches = nn.Linear(_SPELLINGS, size, bias=False)
        self.scorer = Scorer(size, dropout)

    def forward(self, mentions: Mentions, known: int, reach: int) -> Tensor:
        """Score all but the first `known` mentions, `(mentions, 1 + reach)`. Column d is the one d places earlier."""
        vectors, own_scores, spellings, documents = mentions
        earlier = antecedents_of(len(vectors), reach, vectors.device)[known:]
        rows, columns = ((earlier >= 0) & (documents[earlier.clamp(min=0)] == documents[known:, None])).nonzero().T
        i, j = rows + known, earlier[rows, columns]  # (pairs,)
        as_anaphor, as_antecedent = self.alone(vectors).chunk(2, dim=1)
        hidden = self.product(vectors.index_select(0, i) * vectors.index_select(0, j))
        hidden = hidden + as_anaphor.index_select(0, i) + as_antecedent.index_select(0, j)
        hidden = hidden + self.distance(torch.bucketize(i - j, i.new_tensor(_DISTANCES)))
        hidden = hidden + self.matches((spellings[i] == spellings[j]).to(vectors.dtype))
        scores = own_scores.new_full((len(earlier), 1 + reach), -math.inf)
        scores[:, 0] = 0
        return scores.index_put((rows, columns + 1), own_scores[i] + own_scores[j] + self.scorer(hidden)[:, 0].float())


def antecedents_of(count: int, reach: int, device: torch.device) -> Tensor:
    """Return the places of the mentions before each, nearest first: `(count, reach)`. A negative one is none."""
    return torch.arange(count, device=device)[:, None] - torch.arange(1, reach + 1, device=device)
