"""A small parser without labels, which brackets a text for a recursive network."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.recurrent import RecurrentStack

if TYPE_CHECKING:
    from hf_reprlearn.ops.brackets.cky import Sentences


class Bracketer(nn.Module):
    """Scores every span of a sentence as a phrase, with a BiLSTM and a biaffine product of the span's two edges.

    score(i, j) = tanh(A [h_{i-1}; h_i])ᵀ W tanh(B [h_j; h_{j+1}]) + bias[j - i] - log(j - i + 1), after Zhang et al.
    2020. They train a CRF over trees. Here each span is a decision of its own, as in Teng & Zhang 2018, so that
    training needs no chart. W and the biases start at zero. The last term, by which a wide span is seldom a phrase,
    then gives balanced trees.

    Args:
        input_size: The width of a token's vector.
        hidden_size: The width of the BiLSTM, and of an edge.
        num_layers: The BiLSTM's layers.
        longest: The most tokens of a sentence.
        dropout: Dropout around the BiLSTM's layers.
    """

    export_obstacle = "a bracketer, whose trees give the recursive network another shape for each text"

    def __init__(self, input_size: int, hidden_size: int, num_layers: int, longest: int, dropout: float) -> None:
        super().__init__()
        self.recurrent = RecurrentStack(input_size, hidden_size, num_layers, dropout=dropout)
        self.opening = nn.Linear(2 * hidden_size, hidden_size)
        self.closing = nn.Linear(2 * hidden_size, hidden_size)
        self.pairing = nn.Parameter(torch.zeros(hidden_size, hidden_size))
        self.width_bias = nn.Parameter(torch.zeros(longest))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.pairing)
        nn.init.zeros_(self.width_bias)

    def forward(self, vectors: Tensor, sentences: "Sentences") -> Tensor:
        """Map `(tokens, input_size)` to float32 `(sentences, length, length)`, by a span's first and last token."""
        starts, lengths = (torch.from_numpy(each).to(vectors.device)[:, None] for each in sentences[:2])
        places = torch.arange(int(sentences.lengths.max()), device=vectors.device)
        mask = places < lengths  # (sentences, length)
        rows = vectors.index_select(0, ((starts + places) * mask).flatten()).unflatten(0, mask.shape)
        states = functional.pad(self.recurrent(rows, mask)[-1], (0, 0, 1, 1))
        gaps = torch.cat([states[:, :-1], states[:, 1:]], dim=2)  # (sentences, length + 1, 2 * hidden)
        products = self.opening(gaps[:, :-1]).tanh() @ self.pairing @ self.closing(gaps[:, 1:]).tanh().mT
        widths = (places - places[:, None]).abs()  # less one
        return products.float() + functional.embedding(widths, self.width_bias[:, None])[..., 0] - widths.log1p()


def bracket_losses(scores: Tensor, sentences: "Sentences", spans: NDArray[np.int64]) -> Tensor:
    """Return each sentence's binary cross-entropy, summed over its spans but for single tokens and the whole.

    Args:
        scores: The `Bracketer`'s.
        sentences: Where the sentences are.
        spans: The (start, end) of the true phrases, `(phrases, 2)`. One that is in no single sentence is passed over.
    """
    rows = np.searchsorted(sentences.starts, spans[:, 0], side="right") - 1
    first, last = (spans - sentences.starts[rows, None] - [0, 1]).T
    is_inside, lengths = last < sentences.lengths[rows], sentences.lengths[:, None, None]
    is_phrase = np.zeros(scores.shape, bool)
    is_phrase[rows[is_inside], first[is_inside], last[is_inside]] = True
    firsts, lasts = np.indices(scores.shape[1:])
    is_open = (firsts < lasts) & (lasts < lengths) & (lasts - firsts + 1 < lengths)
    targets, weights = (torch.from_numpy(each).to(scores) for each in (is_phrase, is_open))
    return functional.binary_cross_entropy_with_logits(scores, targets, weights, reduction="none").sum((1, 2))
