"""The context of each word in a batch."""

import torch
from torch import Tensor


def context_windows(kept: Tensor, breaks: Tensor, sizes: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Place each kept word's neighbours among the kept words, and return the places and a mask.

    Words that are not kept take up no room in a window, and no window reaches past a break or the end of its row.

    Args:
        kept: `(batch, length)`, true at the words that take part.
        breaks: `(batch, length)`, true at the tokens that end a sentence.
        sizes: `(batch, length)`, how many neighbours count on each side, `window` at most.
        window: Both results have the shape `(kept words, 2 * window)`.
    """
    rows = torch.arange(kept.size(0), device=kept.device)[:, None]
    sentences = (breaks.cumsum(1) + rows * (kept.size(1) + 1))[kept]
    distances = torch.arange(1, window + 1, device=kept.device)
    offsets = torch.cat([-distances, distances])
    wanted = torch.arange(len(sentences), device=kept.device)[:, None] + offsets
    places = wanted.clamp(min=0, max=max(len(sentences) - 1, 0))
    in_sentence = (places == wanted) & (sentences[places] == sentences[:, None])
    return places, in_sentence & (offsets.abs() <= sizes[kept][:, None])
