"""ELMo's token layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.highway import Highway
from hf_reprlearn.ops.distinct import distinct_rows
from hf_reprlearn.text.characters import FILLER, NUM_CHAR_IDS


class CharacterEncoder(nn.Module):
    """A word's vector from its bytes alone: convolutions, a maximum, highways, a projection (Józefowicz et al. 2016).

    Unlike `CharCNN` it also reads the filler behind a word, as the published weights expect. Windows that hold only
    filler are all alike, so no more are computed than the first. Each distinct word of a batch is computed once.
    """

    def __init__(
        self,
        embedding_size: int,
        kernel_sizes: Sequence[int],
        filter_counts: Sequence[int],
        activation: str,
        num_highway_layers: int,
        output_size: int,
    ) -> None:
        super().__init__()
        self.widest = max(kernel_sizes)
        self.embedding = nn.Embedding(NUM_CHAR_IDS, embedding_size, padding_idx=0)
        self.filters = nn.ModuleList(
            nn.Conv1d(embedding_size, count, width) for width, count in zip(kernel_sizes, filter_counts, strict=True)
        )
        self.activation = ACTIVATIONS[activation]()
        self.highway = Highway(sum(filter_counts), num_highway_layers)
        self.projection = nn.Linear(sum(filter_counts), output_size)

    def forward(self, char_ids: Tensor) -> Tensor:
        """Map `(words, word_width)` ids to `(words, output_size)`."""
        longest = int((char_ids != FILLER).any(0).sum())
        words, places = distinct_rows(char_ids[:, : longest + self.widest])
        embedded = self.embedding(words).mT  # (words, embedding_size, characters)
        pooled = torch.cat([filters(embedded).max(2).values for filters in self.filters], dim=1)
        return self.projection(self.highway(self.activation(pooled))).index_select(0, places)
