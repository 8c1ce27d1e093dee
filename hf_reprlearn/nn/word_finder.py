"""Finding the words of a text in its token ids alone, which is all that a stock tokenizer gives a model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.text.piece_kinds import BARE, CLOSES, OPENS, SPACED, SPECIAL


class WordFinder(nn.Module):
    """Splits at white space and around punctuation, as BERT's tokenizer does.

    So "U.S." is four words, even if it was one in the data: its ids are those of "U . S .".

    Args:
        kinds: The flags of `text.piece_kinds` for each id. A token that is added later is a word.
    """

    kinds: Tensor

    def __init__(self, kinds: Sequence[int]) -> None:
        super().__init__()
        self.table = bytes([*kinds, SPACED])
        self.register_buffer("kinds", torch.empty(len(self.table), dtype=torch.uint8), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.kinds.copy_(torch.frombuffer(bytearray(self.table), dtype=torch.uint8))

    def forward(self, input_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return `word_ids`, and a mask of the tokens that cannot belong to the word before. All are `(batch, length)`.

        Words that were encoded without their spaces cannot be told apart, so in a row with none each token is a word.
        """
        kinds = self.kinds[input_ids.clamp(0, len(self.table) - 1)].masked_fill(~mask, SPECIAL)
        before = functional.pad(kinds, (1, 0), value=SPECIAL)[:, :-1]
        outside, spaced = (kinds & SPECIAL) > 0, (kinds & SPACED) > 0
        at_mark = ((kinds & OPENS) | (before & (CLOSES | SPECIAL))) > 0
        starts = ~outside & (spaced | (at_mark & ((before & BARE) == 0)) | ~spaced.any(1, keepdim=True))
        return (starts.cumsum(1) - 1).masked_fill(outside, -1), outside | (spaced & ~at_mark)
