"""Heads that point at the start and the end of an answer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.nn.recurrent import RecurrentStack
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count, masked_softmax

OUT_OF_REACH = -1e4
"""The logit of a token that cannot be an answer. It is finite, also in half precision."""


class BilinearPointers(nn.Module):
    """A token p scores p · (W q + b) for the question's mean q (Chen et al. 2017, "DrQA", section 3.2)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.pooling = Pooling("mean", size)
        self.query = nn.Linear(size, 2 * size)

    def forward(self, vectors: Tensor, question_mask: Tensor) -> Tensor:
        """Map `(batch, length, size)` to start and end logits, `(batch, length, 2)`."""
        queries = self.query(self.pooling(vectors, question_mask)).unflatten(1, (2, -1))
        return vectors @ queries.mT / vectors.size(2) ** 0.5


class BidafPointers(nn.Module):
    """start = w1 · [G; M] and end = w2 · [G; BiLSTM(M)] (Seo et al. 2017, eq. 3 and 4).

    The paper always answers. Here "no answer" is scored from the vectors that the two pointers expect, much as in
    Clark & Gardner 2018, section 3.3.
    """

    def __init__(self, size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.end_reader = RecurrentStack(size, size)
        self.of_flow = nn.Linear(4 * size, 2, bias=False)
        self.of_states = nn.ModuleList(nn.Linear(size, 1, bias=False) for _ in range(2))
        self.no_answer = nn.Linear(2 * size, 2)

    def forward(self, flow: Tensor, modelled: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return start and end logits, `(batch, length, 2)`, and those of no answer, `(batch, 2)`."""
        states = [modelled, self.dropout(self.end_reader(modelled, mask)[-1])]
        parts = [layer(vectors) for layer, vectors in zip(self.of_states, states, strict=True)]
        logits = self.of_flow(flow) + torch.cat(parts, dim=-1)
        weights = masked_softmax(logits.mT, mask[:, None])
        expected = [weights[:, side, None].contiguous() @ vectors for side, vectors in enumerate(states)]
        return logits, self.no_answer(torch.cat(expected, dim=-1).squeeze(1))


def span_loss(
    start_logits: Tensor, end_logits: Tensor, positions: Tensor, count: Tensor | float | None = None
) -> Tensor:
    """The mean cross-entropy of `(batch, 2)` start and end positions. One that is -100 or past the end adds nothing."""
    logits = torch.stack([start_logits, end_logits], dim=-1).float()
    positions = positions.masked_fill(positions >= logits.size(1), IGNORE_INDEX)
    losses = functional.cross_entropy(logits, positions, reduction="none")  # CUDA's own sum has no deterministic form
    return losses.sum() / label_count(positions, count)
