"""A word's vector from its spelling."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.ops.distinct import distinct_rows
from hf_reprlearn.text.characters import FILLER, NUM_CHAR_IDS


class CharCNN(nn.Module):
    """Convolutions over a word's characters, then the maximum over positions (Kim et al. 2016; Ma & Hovy 2016).

        y[k] = tanh(max_i (w[k] . [e(c[i]); ...; e(c[i + width - 1])] + b[k]))

    A window starts at each byte of the word and at its two boundary marks, and reads zeros past the end. None starts
    in the filler, so the result depends on the word alone. The convolution is a linear map over just those windows,
    and on a CPU each distinct word of a batch is computed once.

    Args:
        embedding_size: The width of a byte's vector.
        num_filters: The number of filters of each kernel size.
        kernel_sizes: The widths of the filters, in bytes.
    """

    def __init__(self, embedding_size: int, num_filters: int, kernel_sizes: Sequence[int]) -> None:
        super().__init__()
        self.kernel_sizes = list(kernel_sizes)
        self.output_size = num_filters * len(kernel_sizes)
        self.embedding = nn.Embedding(NUM_CHAR_IDS, embedding_size, padding_idx=0)
        self.filters = nn.ModuleList(nn.Linear(width * embedding_size, num_filters) for width in kernel_sizes)

    def forward(self, char_ids: Tensor) -> Tensor:
        """Compute a vector for each word from its spelling.

        Args:
            char_ids: The `char_ids` of a `WordTokenizer`, `(batch, length, word_width)`.

        Returns:
            `(batch, length, num_filters * len(kernel_sizes))`. A word whose ids are all zero gets zeros.
        """
        spellings = char_ids.flatten(0, -2)  # (batch * length, word_width)
        spellings = spellings.masked_fill(spellings == FILLER, 0)
        words, places = spellings, None
        if spellings.is_cpu:  # a GPU would wait longer for the distinct words than it takes to compute them all
            longest = max(int(spellings.any(0).sum()), 1)
            words, places = distinct_rows(spellings[:, :longest])  # (words, longest)

        is_character = words != 0
        widest = max(self.kernel_sizes)
        windows = functional.pad(words, (0, widest - 1)).unfold(1, widest, 1)[is_character]  # (characters, widest)
        embedded = self.embedding(windows)  # (characters, widest, embedding_size)
        responses = [
            filters(embedded[:, :width].flatten(1))
            for width, filters in zip(self.kernel_sizes, self.filters, strict=True)
        ]

        # A "bag" of the rows that belong to one word, in mode "max", is max pooling without any padding.
        lengths = is_character.sum(1)
        rows = torch.arange(windows.size(0), device=windows.device)
        pooled = functional.embedding_bag(rows, torch.cat(responses, dim=1), lengths.cumsum(0) - lengths, mode="max")
        vectors = pooled.tanh() if places is None else pooled.tanh().index_select(0, places)
        return vectors.view(*char_ids.shape[:-1], self.output_size)
