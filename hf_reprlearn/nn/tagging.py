"""The tagging head: a score for every tag of every word, and a distribution over tag sequences."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.crf import CRF
from hf_reprlearn.nn.word_finder import WordFinder
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.ops.masking import left_align, reorder
from hf_reprlearn.text.schemes import OUTSIDE, continuations

HEADS = ("crf", "softmax")


class TokenSoftmax(nn.Module):
    """Independent tags, p(y | x) = prod_t softmax(emissions[t])[y[t]]: a `CRF` without transitions or constraints."""

    def log_likelihood(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Return `(batch,)`. Summing over an unknown tag gives 1, so it counts as little as a masked one."""
        tags = tags.masked_fill(~mask | (tags == UNKNOWN_INDEX), IGNORE_INDEX)
        losses = functional.cross_entropy(emissions.flatten(0, 1).float(), tags.flatten(), reduction="none")
        return -losses.view_as(tags).sum(1)

    def decode(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Return the best tags, `(batch, length)`, with -100 where masked."""
        return emissions.argmax(-1).masked_fill(~mask, IGNORE_INDEX)

    def marginals(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Return each tag's probability, `(batch, length, tags)`, zero where masked."""
        return emissions.float().softmax(-1) * mask[..., None]

    def decode_ragged(
        self, emissions: np.ndarray, lengths: np.ndarray, temperature: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return what `CRF.decode_ragged` does. No other token bears on a tag, so `forward` is the marginals."""
        weights = np.exp((emissions - emissions.max(1, keepdims=True)) / temperature)
        marginals = weights / weights.sum(1, keepdims=True)
        return emissions.argmax(1), marginals, marginals, np.ones((emissions.shape[1],) * 2)


class TaggingHead(nn.Module):
    """A linear layer that scores tags, under a CRF (Lample et al. 2016) or a softmax at each word.

    Attributes:
        words: With `piece_kinds`, what finds the words of a batch that comes without `word_ids`.
        continued: For each tag, the one that the later tokens of its word show: I-X for B-X, and else itself.
        inner: The same where the chain may hold that tag there, and else "O" or the unknown tag.
    """

    continued: Tensor
    inner: Tensor

    def __init__(
        self,
        hidden_size: int,
        labels: Sequence[str],
        head: str = "crf",
        dropout: float = 0.0,
        piece_kinds: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.labels = list(labels)
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(hidden_size, len(labels))
        self.crf = CRF(len(labels), labels=self.labels) if head == "crf" else None
        self.words = None if piece_kinds is None else WordFinder(piece_kinds)
        for name in ("continued", "inner"):
            self.register_buffer(name, torch.empty(len(labels), dtype=torch.long), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        continued = continuations(self.labels)
        inner = continued if self.crf is None else _inner_tags(self.labels, continued, self.crf.allowed)
        self.continued.copy_(self.continued.new_tensor(continued))
        self.inner.copy_(self.inner.new_tensor(inner))

    @property
    def decoder(self) -> CRF | TokenSoftmax:
        """What turns emissions into tags and probabilities."""
        return TokenSoftmax() if self.crf is None else self.crf

    def forward(self, vectors: Tensor) -> Tensor:
        """Map `(batch, length, hidden_size)` to emissions, `(batch, length, tags)`."""
        return self.classifier(self.dropout(vectors))

    def loss(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Return the summed negative log-likelihood.

        The tag scheme's constraints are left out here, so a window that opens inside an entity, or an ill-formed gold
        sequence, still has a finite loss. Decoding and marginals always obey them.
        """
        if self.crf is None:
            return -TokenSoftmax().log_likelihood(emissions, tags, mask).sum()
        return -self.crf(emissions, tags, mask, constrained=False).sum()

    def complete(self, tags: Tensor, mask: Tensor, apart: Tensor) -> Tensor:
        """Give a tag to each token of the chain that has -100, so that training sees the chain that prediction does.

        Such a token is a later piece of the tagged word before it, unless a token that is `apart` from that word has
        come since. Then its tag is unknown. A row without any tag stays so. All tensors are `(batch, length)`.
        """
        tagged = mask & (tags != IGNORE_INDEX)
        positions = torch.arange(tags.size(1), device=tags.device)
        source = tags.masked_fill(~tagged, UNKNOWN_INDEX).gather(1, (positions * (tagged | apart)).cummax(1).values)
        inner = self.inner[source.clamp(0, len(self.labels) - 1)].masked_fill(source < 0, UNKNOWN_INDEX)
        return torch.where(tagged | ~tagged.any(1, keepdim=True), tags, inner)

    def soft_loss(self, emissions: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
        """Return what `loss` is on average, if each word's tag is drawn from `(batch, length, tags)` probabilities.

        For a CRF that is log Z - E[score(y)]. It is the loss of any one path, plus that path's lead in score.
        """
        targets = targets * mask[..., None]
        if self.crf is None:
            return -(targets * emissions.float().log_softmax(-1)).sum()
        path = targets.argmax(-1)
        certain = functional.one_hot(path, targets.size(-1)).to(targets.dtype) * mask[..., None]
        with torch.autocast(emissions.device.type, enabled=False):
            of_path, expected = (_expected_score(self.crf, emissions, each, mask) for each in (certain, targets))
        return self.loss(emissions, path, mask) + of_path - expected


def _inner_tags(labels: list[str], continued: list[int], allowed: np.ndarray | None) -> list[int]:
    """For each tag, find one that can follow it any number of times, and rules out nothing that may come next."""
    if allowed is None:
        return continued
    outside = [labels.index(OUTSIDE)] if OUTSIDE in labels else []

    def fits(tag: int, inner: int) -> bool:
        return allowed[tag, inner] and allowed[inner, inner] and (allowed[inner] >= allowed[tag]).all()

    return [
        next((inner for inner in (own, *outside) if fits(tag, inner)), UNKNOWN_INDEX)
        for tag, own in enumerate(continued)
    ]


def _expected_score(crf: CRF, emissions: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    """Sum over a batch, whose `targets` are zero where masked."""
    tags = reorder(targets, left_align(mask))  # (batch, length, tags)
    last = reorder(tags, (mask.sum(1, keepdim=True) - 1).clamp(min=0))
    pairs = tags[:, :-1].flatten(0, 1).T @ tags[:, 1:].flatten(0, 1)  # (tags, tags): how often each follows each
    ends = (tags[:, :1] * crf.start_transitions).sum() + (last * crf.end_transitions).sum()
    return (targets * emissions).sum() + (pairs * crf.transitions).sum() + ends
