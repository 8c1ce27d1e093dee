"""Setting aside part of the training data for validation."""

import logging
import random
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from hf_reprlearn.data.arrow import iter_column, select_rows
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples, fingerprints_of
from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)

MAX_HELD_OUT = 10_000
"""More examples would slow every evaluation, and choose no better checkpoint."""


class Choice(NamedTuple):
    """`held` is true for each example that is held out, and `method` says for the log how they were chosen."""

    held: NDArray[np.bool_]
    method: str


def held_out_size(total: int, fraction: float) -> int:
    return min(max(1, round(fraction * total)), total - 1, MAX_HELD_OUT)


def hold_out(
    dataset: Dataset, fraction: float, seed: int, source: str, seen: SeenExamples = NOTHING_SEEN
) -> tuple[Dataset, Dataset]:
    """Split rows into (train, validation), each in its original order, by whole runs of any `document_id`."""
    held = choose_unseen(dataset, partial(_by_documents, fraction=fraction, seed=seed, source=source), source, seen)
    return select_rows(dataset, ~held), select_rows(dataset, held)


def choose_unseen(examples: Any, choose: Callable[[Any], Choice], source: str, seen: SeenExamples) -> NDArray[np.bool_]:
    """Mark the examples to hold out, of which the model that the run starts from has learnt none.

    They are those that were held out in earlier rounds, and what `choose` takes of the new ones. Drawing the usual
    share of all the data from the unseen examples would take most of the new ones away from training.

    Args:
        examples: A `Dataset` or `NumericRows`.
        choose: Holds out a share of the examples that it is given, or raises `UserError` if they are too few.
        source: What messages call the data.
        seen: What the model was trained on. It is empty for a new model.
    """
    held, is_new = np.zeros(len(examples), bool), np.ones(len(examples), bool)
    if len(seen.learnt):
        fingerprints = fingerprints_of(examples)
        is_unseen = ~np.isin(fingerprints, seen.learnt)
        held = is_unseen & np.isin(fingerprints, seen.held_out)
        held &= 2 * held.sum() <= len(examples)  # or else the user now means to train on them
        is_new = is_unseen & ~held
    if is_new.all():
        held, method = choose(examples)
    else:
        method, new = "of those that the model has not learnt", np.flatnonzero(is_new)
        if len(new) > 1 and held.sum() < MAX_HELD_OUT:
            with suppress(UserError):
                held[new] = choose(examples.select(new)).held
        if not held.any():
            raise UserError(
                f"The model has already learnt {len(examples) - len(new):,} of the {len(examples):,} examples of "
                f"{source}, which leaves too few to hold out. Add new examples, or pass --validation_file."
            )
    logger.info("No validation data: held out %d of the %d examples of %s (%s).", held.sum(), len(held), source, method)
    return held


def _by_documents(dataset: Dataset, fraction: float, seed: int, source: str) -> Choice:
    """Documents share names and topics, so splitting one flatters the score.

    Only when whole documents cannot come within half of the size asked for is the end of a long one taken.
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
    method = "whole documents" if len(order) < total else "at random"
    if 2 * len(held) < wanted:
        too_long = next(document for document in documents() if document.start not in held)
        held.update(too_long[len(held) - wanted :])
        method = "splitting a document, as there are too few"
    return Choice(np.isin(np.arange(total), list(held)), method)
