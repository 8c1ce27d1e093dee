"""Setting aside part of the training data for validation."""

import logging
import random
from array import array
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset
from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)

MAX_HELD_OUT = 10_000
"""More examples would slow every evaluation, and choose no better checkpoint."""


def held_out_size(total: int, fraction: float) -> int:
    return min(max(1, round(fraction * total)), total - 1, MAX_HELD_OUT)


def hold_out(dataset: Dataset, fraction: float, seed: int, source: str) -> tuple[Dataset, Dataset]:
    """Split rows into (train, validation), each in its original order, by whole runs of any `document_id`.

    Documents share names and topics, so splitting one flatters the score. Only when whole documents cannot come
    within half of the size asked for is the end of a long one taken.
    """
    total = len(dataset)
    if total < 2:
        more = "documents" if "sentences" in dataset.column_names else "examples"
        raise UserError(f"{source} has too little data to hold some out. Add {more}, or pass --validation_file.")
    wanted = held_out_size(total, fraction)
    ids = iter_column(dataset, "document_id") if "document_id" in dataset.column_names else range(total)
    edges = array("q", accumulate((sum(1 for _ in rows) for _, rows in groupby(ids)), initial=0))
    order = array("q", range(len(edges) - 1))
    random.Random(seed).shuffle(order)

    def documents() -> Iterator[range]:
        return (range(edges[number], edges[number + 1]) for number in order)

    held: set[int] = set()
    for document in documents():
        if len(held) < wanted and len(held) + len(document) <= min(1.5 * wanted, total - 1):
            held.update(document)
    how = "whole documents" if len(order) < total else "at random"
    if 2 * len(held) < wanted:
        too_long = next(document for document in documents() if document.start not in held)
        held.update(too_long[len(held) - wanted :])
        how = "splitting a document, as there are too few"
    logger.info("No validation data: held out %d of the %d examples of %s (%s).", len(held), total, source, how)

    validation = []

    def training_rows() -> Iterator[dict[str, Any]]:
        for number, row in enumerate(iter_rows(dataset)):
            if number in held:
                validation.append(row)
            else:
                yield row

    return write_dataset(training_rows(), dataset.features), write_dataset(validation, dataset.features)
