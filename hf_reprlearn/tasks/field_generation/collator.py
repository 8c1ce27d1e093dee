"""Training examples, and batches in which their fields are dropped and ordered at random."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from datasets import Dataset, Features, List, Value
from torch import Tensor

from hf_reprlearn.data.arrow import iter_column, write_dataset
from hf_reprlearn.data.seeded_collator import DrawingCollator
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.tasks.field_generation.layout import Layout, Piece

_PIECE = {"field": Value("int32"), "ids": List(Value("int32")), "begins": Value("bool"), "ends": Value("bool")}
_FEATURES = Features(pieces=List(_PIECE), length=Value("int32"))
_BODY_FIRST, _STANDARD_ORDER, _DROPOUT = 0.35, 0.15, 0.1


def blocks_of(dataset: Dataset, layout: Layout, truncation: bool) -> Iterator[list[Piece]]:
    """Stream the blocks of every document, or with `truncation` only the first of each."""
    for documents in in_buffers(iter_column(dataset, "fields"), lambda fields: sum(map(len, fields))):
        for fields in layout.encode(documents):
            yield from chain([layout.first_block(fields)], () if truncation else layout.later_blocks(fields))


def field_examples(dataset: Dataset, layout: Layout, truncation: bool) -> Dataset:
    """Return a row for each block, with its `pieces` and its `length` in tokens."""
    rows = (
        {"pieces": [piece._asdict() for piece in block], "length": len(layout.join([], block).ids)}
        for block in blocks_of(dataset, layout, truncation)
    )
    return write_dataset(rows, _FEATURES)


def draw_order(pieces: Sequence[Piece], kept: Piece, draws: np.random.Generator) -> list[Piece]:
    """Choose and order a document's fields, in the shares of the code that Zellers et al. 2019 released.

    In 35% of the draws the body comes first, so that it is learnt without any context. In 15% all fields come in their
    standard order. Otherwise each joins one of two sets at random, and the sets follow each other, each in the standard
    order. Except in the second case, every field but the body is dropped with a probability of 0.1.

    Args:
        pieces: The fields, in their standard order.
        kept: The one among them that counts as the body.
        draws: The source of randomness.
    """
    case = draws.random()
    if _BODY_FIRST <= case < _BODY_FIRST + _STANDARD_ORDER:
        return list(pieces)
    pieces = [piece for piece in pieces if piece is kept or draws.random() >= _DROPOUT]
    return sorted(pieces, key=lambda piece: piece is not kept if case < _BODY_FIRST else draws.random() < 0.5)


class FieldCollator(DrawingCollator):
    """Batches `field_examples`, each in a new order. `labels` and `shift_labels` are the next tokens.

    In a later block of a long document only the new part is predicted, so that the other fields count once.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        runs = []
        for row in rows:
            pieces = [Piece(**piece) for piece in row["pieces"]]
            kept = next((piece for piece in pieces if not piece.begins), pieces[-1])
            order = draw_order(pieces, kept, self.draws(row))
            given, predicted = ([], order) if kept.begins else (order[: order.index(kept)], [kept])
            runs.append(self.layout.join(given, predicted))
        batch = self.layout.batch(runs)
        return batch | {"shift_labels": batch["labels"]}
