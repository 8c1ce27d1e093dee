"""Searching for the spans that a start and an end pointer like best."""

from collections.abc import Iterator
from typing import Any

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


def ranked_spans(
    start_scores: Tensor, end_scores: Tensor, max_length: int, count: int
) -> list[Iterator[tuple[float, int, int]]]:
    """Return for each row an iterator over all its spans as (score, first token, last token), best first.

    The first `count` of every row are found at once, and a row is searched again only if more are read. Such a search
    repeats the spans before it, since ties may fall differently.
    """

    def spans_of(row: int, found: list[list[Any]], asked: int) -> Iterator[tuple[float, int, int]]:
        while True:
            spans = [span for span in zip(*found, strict=True) if span[0] > -torch.inf]
            yield from spans
            if len(spans) < asked:
                return
            asked *= 4
            more = best_spans(start_scores[row, None], end_scores[row, None], max_length, asked)
            found = [part[0].tolist() for part in more]

    best = (part.tolist() for part in best_spans(start_scores, end_scores, max_length, count))
    return [spans_of(row, found, count) for row, (*found,) in enumerate(zip(*best, strict=True))]
