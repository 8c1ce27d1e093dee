"""The output layer of word2vec (Mikolov et al. 2013b)."""

import torch
from torch import Tensor, nn

from hf_reprlearn.ops.vectors.subsampling import keep_probabilities


class NegativeSampling(nn.Module):
    """Each word's output vector, and its count in the corpus, from which words are dropped and negatives are drawn."""

    counts: Tensor

    def __init__(self, vocab_size: int, embedding_size: int, subsample: float, noise_power: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(vocab_size, embedding_size))
        self.register_buffer("counts", torch.ones(vocab_size, dtype=torch.int64))
        self.subsample = subsample
        self.noise_power = noise_power

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.ones_(self.counts)

    def keep_probabilities(self) -> Tensor:
        """The chance that each word survives subsampling, `(vocab_size,)`."""
        return keep_probabilities(self.counts, self.subsample)

    def noise(self) -> Tensor:
        """The distribution of negatives, `(vocab_size,)`: the counts to a power (section 2.2)."""
        weights = self.counts.float().pow(self.noise_power) * (self.counts > 0)
        return weights / weights.sum()

    def forward(self, inputs: Tensor, mask: Tensor, words: Tensor, negatives: Tensor) -> Tensor:
        """Sum -log σ(u_word · v) - Σ log σ(-u_negative · v) over every input vector v (equation 4).

        A negative that is the word itself is skipped, as in the released program.

        Args:
            inputs: `(positions, inputs, embedding_size)`, the vectors that predict each position's word.
            mask: `(positions, inputs)`.
            words: `(positions,)`.
            negatives: `(positions, negatives)`.
        """
        targets = torch.cat([words[:, None], negatives], dim=1)
        scores = (inputs @ nn.functional.embedding(targets, self.weight).mT).float()  # (positions, inputs, targets)
        losses = -nn.functional.logsigmoid(torch.cat([scores[..., :1], -scores[..., 1:]], dim=2))
        counted = targets != words[:, None]
        counted[:, 0] = True
        return (losses * (mask[:, :, None] & counted[:, None, :])).sum()
