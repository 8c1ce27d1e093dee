"""The layers that score spans, and pairs of them. `runtime.extraction` computes the same in NumPy."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.biaffine import Biaffine
from hf_reprlearn.ops.mentions import windows
from hf_reprlearn.ops.range_max import range_max
from hf_reprlearn.runtime.extraction.relations import PARTS, RELATION_PRIOR
from hf_reprlearn.runtime.extraction.spans import BUCKETS
from hf_reprlearn.runtime.word_features import LEAK


class SpanScorer(nn.Module):
    """score[type] = biaffine(start[first word], end[last word]) + bias[type, width] (Yu et al. 2020, section 3).

    The paper scores all pairs of words, under a softmax over the types and "none". Here spans have a greatest width, so
    that memory is linear in the text, and each type has a sigmoid, so that the same words can have two.
    """

    def __init__(self, size: int, num_types: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.biaffine = nn.Dropout(dropout), Biaffine(size, num_types)
        self.widths = nn.Parameter(torch.zeros(num_types, len(BUCKETS) + 1))

    def reset_parameters(self) -> None:
        """Few spans are entities, and ever fewer of the wide ones, so the bias starts low and falls with the width."""
        with torch.no_grad():
            self.widths.copy_(-3 - 2 * self.widths.new_tensor([*BUCKETS, 2 * BUCKETS[-1]]).clamp(min=0).log1p())

    def forward(self, features: Tensor, width: int) -> Tensor:
        """Map `(batch, words, 2 * size)` to `(batch, words, types, width)`, for the spans that start at each word."""
        starts, ends = self.dropout(functional.leaky_relu(features, LEAK)).chunk(2, dim=2)
        logits = self.biaffine.all_pairs(starts.flatten(0, 1)[:, None], windows(ends, width).flatten(0, 1))
        bias = self.widths[:, _bucket(torch.arange(width, device=features.device))]
        return logits.view(*starts.shape[:2], -1, width).float() + bias


class RelationScorer(nn.Module):
    """score = FFNN([g_head; g_tail; g_head ∘ g_tail; the words between; their number and direction]).

    g = [x[first]; x[last]; max_t x[t]; φ(width); φ(type)] is the span vector of Lee et al. 2017, projected and
    normalised as for coreference. It and the words between the two are max-pooled, as in SpERT (Eberts & Ulges 2020).
    """

    def __init__(self, size: int, num_types: int, num_relations: int, dropout: float) -> None:
        super().__init__()
        self.widths = nn.Parameter(torch.zeros(len(BUCKETS) + 1, size))
        self.types = nn.Parameter(torch.zeros(num_types, size))
        self.gaps = nn.Parameter(torch.zeros(len(BUCKETS) + 1, 2, size))
        self.roles, self.product = nn.Linear(size, 2 * size), nn.Linear(size, size, bias=False)
        self.dropout, self.output = nn.Dropout(dropout), nn.Linear(size, num_relations)

    def reset_parameters(self) -> None:
        for table in (self.widths, self.types, self.gaps):
            nn.init.zeros_(table)

    def forward(self, features: Tensor, entities: Tensor, earlier: Tensor, later: Tensor) -> Tensor:
        """Return `(pairs, 2, relations)`: with the earlier entity of a pair as the head, and with the later one.

        Args:
            features: `(words, PARTS * size)`.
            entities: `(entities, 3)`: the first word, the last word and the type.
            earlier: `(pairs,)`, indices of entities.
            later: `(pairs,)`, likewise.
        """
        (firsts, lasts, types), size = entities.T, features.size(1) // PARTS
        as_first, as_last, inner, between = features.split([size, size, size, 2 * size], dim=1)
        vectors = as_first[firsts] + as_last[lasts] + range_max(inner, firsts, lasts + 1, torch)
        vectors = functional.layer_norm(vectors + self.widths[_bucket(lasts - firsts)] + self.types[types], (size,))
        as_head, as_tail = self.roles(vectors).chunk(2, dim=1)
        hidden = range_max(between, lasts[earlier] + 1, firsts[later], torch).view(-1, 2, size)
        hidden = hidden + self.gaps[_bucket(firsts[later] - lasts[earlier] - 1)]
        hidden = hidden + self.product(vectors[earlier] * vectors[later])[:, None]
        hidden = hidden + torch.stack([as_head[earlier] + as_tail[later], as_head[later] + as_tail[earlier]], dim=1)
        return self.output(self.dropout(functional.leaky_relu(hidden, LEAK))).float() + RELATION_PRIOR


class Extractor(nn.Module):
    """All the layers of the head. `features` gives each word the inputs of `spans`, and then those of `relations`."""

    def __init__(
        self, hidden_size: int, num_types: int, span_size: int, num_relations: int, relation_size: int, dropout: float
    ) -> None:
        super().__init__()
        self.sizes = [2 * span_size, PARTS * relation_size * bool(num_relations)]
        self.features = nn.Linear(hidden_size, sum(self.sizes))
        self.spans = SpanScorer(span_size, num_types, dropout) if span_size else None
        self.relations = RelationScorer(relation_size, num_types, num_relations, dropout) if num_relations else None


def _bucket(numbers: Tensor) -> Tensor:
    return torch.bucketize(numbers, numbers.new_tensor(BUCKETS))
