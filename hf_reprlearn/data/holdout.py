"""Setting aside part of the training data for validation."""

import logging
import random
from itertools import groupby

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)


def hold_out(dataset: Dataset, fraction: float, seed: int, source: str) -> tuple[Dataset, Dataset]:
    """Split rows into (train, validation), each in its original order, by whole runs of `document_id`.

    Documents share names and topics, so splitting one flatters the score. Only when whole documents cannot come
    within half of the size asked for is the end of a long one taken.
    """
    total = len(dataset)
    if total < 2:
        raise UserError(f"{source} has too little data to hold some out. Add examples, or pass --validation_file.")
    wanted = min(max(1, round(fraction * total)), total - 1)
    documents, start = [], 0
    for _, rows in groupby(iter_column(dataset, "document_id")):
        documents.append(range(start, start + sum(1 for _ in rows)))
        start = documents[-1].stop
    random.Random(seed).shuffle(documents)

    held: set[int] = set()
    for document in documents:
        if len(held) < wanted and len(held) + len(document) <= min(1.5 * wanted, total - 1):
            held.update(document)
    how = "whole documents" if len(documents) < total else "at random"
    if 2 * len(held) < wanted:
        too_long = next(document for document in documents if document.start not in held)
        held.update(too_long[len(held) - wanted :])
        how = "splitting a document, as there are too few"
    logger.info("No validation data: held out %d of the %d examples of %s (%s).", len(held), total, source, how)
    return dataset.select([row for row in range(total) if row not in held]), dataset.select(sorted(held))
