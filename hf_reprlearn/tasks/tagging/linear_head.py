"""Fitting a tagger's head to convergence on the word vectors of a frozen encoder, which are computed once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.nn.tagging import TaggingHead
from hf_reprlearn.ops.linear_fit import Block
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.tasks.linear_head import FOLDS, MOST_NUMBERS, fit_head, input_of, is_frozen
from hf_reprlearn.tasks.tagging.collator import TaggingCollator
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.text.windows import batches_by_length

_BLOCK_WORDS = 2**14

Window = tuple[Tensor, Tensor]
"""The vectors of a window's words, `(words, size)`, and their tags."""


def head_fit(model: Any, collator: TaggingCollator, windows: Dataset) -> Callable[[], dict[str, Any]] | None:
    """Return the `fit_head` of a `TrainingSetup`, or None if this model's head has to take steps."""
    head, config = getattr(model, "tagger", None), model.config
    if not (isinstance(head, TaggingHead) and is_frozen(model)) or config.is_linear or config.tags_last_token:
        return None
    if "targets" in windows.column_names or sum(iter_column(windows, "length")) * config.hidden_size > MOST_NUMBERS:
        return None
    return partial(_fit, model, collator, windows)


def _fit(model: Any, collator: TaggingCollator, rows: Dataset) -> dict[str, Any]:
    head, windows = model.tagger, _encode(model, collator, rows)
    folds = [list(_blocks(head, windows[fold::FOLDS])) for fold in range(FOLDS)]
    del windows
    return fit_head(head.classifier, folds, len(rows), [] if head.crf is None else list(head.crf.parameters()))


def _encode(model: Any, collator: TaggingCollator, rows: Dataset) -> list[Window]:
    windows: list[Window] = []
    with evaluating(model):
        for indices in batches_by_length(list(iter_column(rows, "length")), BATCH_TOKENS):
            batch = {name: each.to(model.device) for name, each in collator(rows.__getitems__(indices)).items()}
            tags, starts = batch.pop("labels"), word_starts(batch["word_ids"])
            vectors = input_of(model.tagger.classifier, partial(model.emissions, **batch))
            windows += [(own[at].float(), gold[at]) for own, gold, at in zip(vectors, tags, starts, strict=True)]
    return windows


def _blocks(head: TaggingHead, windows: Sequence[Window]) -> Iterator[Block]:
    for indices in batches_by_length([len(tags) for _, tags in windows], _BLOCK_WORDS):
        vectors, tags = map(list, zip(*(windows[at] for at in indices), strict=True))
        mask = pad_sequence([torch.ones_like(each, dtype=torch.bool) for each in tags], batch_first=True)
        yield Block(torch.cat(vectors), partial(_loss, head, pad_sequence(tags, batch_first=True), mask))


def _loss(head: TaggingHead, tags: Tensor, mask: Tensor, scores: Tensor) -> Tensor:
    emissions = scores.new_zeros(*mask.shape, scores.size(1)).index_put((mask,), scores)
    return head.loss(emissions, tags, mask)
