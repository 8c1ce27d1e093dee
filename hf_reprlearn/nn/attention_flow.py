"""Attention between a passage and a question (Seo et al. 2017, section 2.4), and of a passage to itself."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hf_reprlearn.ops.masking import masked_softmax


class TrilinearSimilarity(nn.Module):
    """S[t, j] = w · [h[t]; u[j]; h[t] * u[j]] (eq. 1).

    With w cut in three this is w1 · h[t] + (h[t] * w3 + w2) · u[j], which needs no vector for each pair of tokens.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(3, size))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = math.sqrt(6 / (self.weight.numel() + 1))
        nn.init.uniform_(self.weight, -bound, bound)

    def forward(self, passage: Tensor, question: Tensor) -> Tensor:
        """Map `(batch, length, size)` and `(batch, question_length, size)` to `(batch, length, question_length)`."""
        of_passage, of_question, of_product = self.weight
        return (passage @ of_passage)[..., None] + (passage * of_product + of_question) @ question.mT


class Flow(NamedTuple):
    vectors: Tensor  # the paper's G, (batch, length, 4 * size)
    context_to_question: Tensor  # a, (batch, length, question_length)
    question_to_context: Tensor  # b, (batch, length)


class AttentionFlow(nn.Module):
    """G[t] = [h[t]; ũ[t]; h[t] * ũ[t]; h[t] * h̃] (eq. 2).

    ũ[t] averages the question's words by their likeness to word t. h̃ averages the passage's words by their likeness
    to their nearest word of the question.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.similarity = TrilinearSimilarity(size)

    def forward(self, passage: Tensor, passage_mask: Tensor, question: Tensor, question_mask: Tensor) -> Flow:
        similarity = self.similarity(passage, question)
        to_question = masked_softmax(similarity, question_mask[:, None]) * passage_mask[..., None]
        nearest = similarity.masked_fill(~question_mask[:, None], torch.finfo(similarity.dtype).min).amax(2)
        to_context = masked_softmax(nearest * question_mask.any(1, keepdim=True), passage_mask)
        attended, summary = to_question @ question, to_context[:, None] @ passage  # ũ and h̃
        return Flow(torch.cat([passage, attended, passage * attended, passage * summary], -1), to_question, to_context)


class ResidualSelfAttention(nn.Module):
    """m + relu(W [m; c; m * c]), where c[t] attends to every word but t itself (Clark & Gardner 2018, section 2.2)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.similarity = TrilinearSimilarity(size)
        self.merge = nn.Linear(3 * size, size)

    def forward(self, passage: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new vectors, and the attention, `(batch, length, length)`."""
        others = ~torch.eye(mask.size(1), dtype=torch.bool, device=mask.device)
        weights = masked_softmax(self.similarity(passage, passage), mask[:, None] & mask[..., None] & others)
        attended = weights @ passage
        change = self.merge(torch.cat([passage, attended, passage * attended], dim=-1)).relu()
        return passage + change * mask[..., None], weights
