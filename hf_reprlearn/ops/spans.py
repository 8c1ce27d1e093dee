"""Searching for the spans that a start and an end pointer like best."""

import torch
from torch import Tensor
from torch.nn import functional


def best_spans(start_scores: Tensor, end_scores: Tensor, max_length: int, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the scores, first tokens and last tokens, `(batch, count)`, of the best spans of at most `max_length`.

    A span scores `start_scores[first] + end_scores[last]`. Both are `(batch, length)`, and -inf where a span may not
    start or end. Every span is weighed, in a `(length, max_length)` band. Where there are too few, the score is -inf.
    """
    width = min(max_length, start_scores.size(1))
    ends = functional.pad(end_scores, (0, width - 1), value=-torch.inf).unfold(1, width, 1)  # (batch, first, width)
    band = (start_scores[..., None] + ends).flatten(1)
    scores, places = band.topk(min(count, band.size(1)))
    firsts = places // width
    return scores, firsts, firsts + places % width
