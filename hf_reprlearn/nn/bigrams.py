"""Vectors of pairs of neighbouring tokens."""

import torch
from torch import Tensor
from torch.nn import functional

from hf_reprlearn.nn.embedding import ZeroEmbedding
from hf_reprlearn.ops.hashing import extended
from hf_reprlearn.ops.masking import invert, left_align, reorder


class BigramEmbedding(ZeroEmbedding):
    """Gives a token the vectors of its bigrams with the one before and the one after (Peng & Dredze 2016, section 2.1).

    Bigrams are hashed into the table, so none is unknown. The table starts at zero, where the rows of unseen ones stay.
    In training a bigram is left out with probability `dropout`, which prepares the model for those.
    """

    def __init__(self, num_buckets: int, embedding_size: int, dropout: float = 0.0) -> None:
        super().__init__(num_buckets, embedding_size)
        self.output_size = 2 * embedding_size
        self.dropout = dropout

    def forward(self, input_ids: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        """Map `(batch, length)` ids to `(batch, length, output_size)`."""
        order = left_align(mask)
        ids = functional.pad(reorder((input_ids + 1) * mask, order), (1, 1))  # 0 stands for the ends of the text
        vectors = super().forward(extended(ids[:, :-1], ids[:, 1:]) % self.num_embeddings)
        if self.training and self.dropout:
            vectors = vectors * (torch.rand_like(vectors[..., :1]) >= self.dropout)
        return reorder(torch.cat([vectors[:, :-1], vectors[:, 1:]], dim=2), invert(order))
