"""Setting aside part of the training data for validation."""

import logging
import random
from array import array
from collections.abc import Callable, Iterator, Sized
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset, Value
from numpy.typing import NDArray

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column, rows_where
from hf_reprlearn.data.seen import ALL_COLUMNS, NOTHING_SEEN, ExampleColumns, SeenExamples, fingerprints_of
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import as_list

logger = logging.getLogger(__name__)

MAX_HELD_OUT = 10_000
"""More examples would slow every evaluation, and choose no better checkpoint."""

_LEAST_OF_A_CLASS = 2
_ENOUGH_FOR_ANY_CLASSES = 500


class HeldOut(NamedTuple):
    """`held` is true for each example that is held out, and `method` says for the log how they were chosen."""

    held: NDArray[np.bool_]
    method: str


Grouping = Callable[[Any, int, int], HeldOut]
"""Chooses which examples are held out together. It gets the examples, the number wanted, and the seed.

It holds out nothing if the examples are too few.
"""


def by_documents(dataset: Dataset, wanted: int, seed: int) -> HeldOut:
    """Hold out whole runs of one `document_id`, or without that column single rows.

    A document's sentences share names and topics, so splitting it flatters the score. The end of a long document is
    taken only if whole ones cannot reach half of the number wanted.
    """
    total = len(dataset)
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
    return HeldOut(np.isin(np.arange(total), list(held)), method)


def at_random(examples: Any, wanted: int, seed: int) -> HeldOut:
    """Hold out single examples."""
    chosen = np.random.default_rng(seed).permutation(len(examples))[:wanted]
    return HeldOut(np.isin(np.arange(len(examples)), chosen), "at random")


def least_held_out(examples: Any, least: int) -> int:
    """Return the size of the smallest useful hold-out: `least`, or with many classes two examples for each."""
    kind = examples.features.get("label") if isinstance(examples, Dataset) else None
    if not least or getattr(kind, "feature", kind) != Value("string"):
        return least
    classes = {name for label in iter_column(examples, "label") for name in as_list(label)}
    return max(least, min(_LEAST_OF_A_CLASS * len(classes), _ENOUGH_FOR_ANY_CLASSES))


def validation_notes(examples: Sized, is_held_out: bool, arguments: SourceArguments) -> dict[str, Any]:
    """Note for results.json whether a validation split was held out, and if it is too small to choose a checkpoint."""
    is_few = len(examples) < (arguments.min_validation_examples or 0)
    return {"held_out": is_held_out} | ({"too_few": True} if is_few else {})


def why_no_validation(is_wanted: bool) -> str:
    """Say why a run has no validation split. `is_wanted` is whether it would have held out a large enough one."""
    why = "Too few examples could be held out" if is_wanted else "Nothing was held out"
    return f"{why}, so the model learns from all of the training data, and there is no validation score."


def hold_out(
    examples: Any,
    fraction: float,
    seed: int,
    source: str,
    seen: SeenExamples = NOTHING_SEEN,
    columns: ExampleColumns = ALL_COLUMNS,
    grouping: Grouping = by_documents,
) -> tuple[Any, Any]:
    """Divide examples into (train, validation), each in its original order.

    When a trained model is trained further, it must not be validated on what it has learnt. So the examples that were
    held out in earlier rounds are held out again, with `fraction` of the new ones. Drawing the usual share of all the
    data from the unseen examples would take most of the new ones away from training.

    Args:
        examples: A `Dataset`, or anything with `__len__` and `select` that `fingerprints_of` takes.
        fraction: The share to hold out, up to `MAX_HELD_OUT` examples.
        seed: Decides which.
        source: What messages call the data.
        seen: What the model that the run starts from was trained on.
        columns: The columns by which `seen` knows an example.
        grouping: Keeps related examples on one side.
    """

    def choose(some: Any) -> HeldOut:
        wanted = min(max(1, round(fraction * len(some))), len(some) - 1, MAX_HELD_OUT)
        return grouping(some, wanted, seed) if wanted > 0 else HeldOut(np.zeros(len(some), bool), "")

    held, is_new = _held_out_before(examples, seen, columns)
    if is_new.all():
        held, method = choose(examples)
        if not held.any():
            raise UserError(
                f"{source} has too little data to hold some out. Add different examples or documents, of every class, "
                "or pass --validation_file."
            )
    else:
        method, new = "of those that the model has not learnt", np.flatnonzero(is_new)
        if len(new) > 1 and held.sum() < MAX_HELD_OUT:
            held[new] = choose(examples.select(new)).held
        if not held.any():
            raise UserError(
                f"The model has already learnt {len(examples) - len(new):,} of the {len(examples):,} examples of "
                f"{source}, which leaves too few to hold out. Add new examples, or pass --validation_file. "
                "With --validation_fraction 0 there is no validation."
            )
    logger.info("Held out %d of the %d examples of %s for validation (%s).", held.sum(), len(held), source, method)
    return rows_where(examples, ~held), rows_where(examples, held)


def _held_out_before(
    examples: Any, seen: SeenExamples, columns: ExampleColumns
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the examples that earlier rounds held out, and those that are new to the model."""
    if not len(seen.learnt):
        return np.zeros(len(examples), bool), np.ones(len(examples), bool)
    fingerprints = fingerprints_of(examples, columns)
    is_unseen = ~np.isin(fingerprints, seen.learnt)
    held = is_unseen & np.isin(fingerprints, seen.held_out)
    held &= 2 * held.sum() <= len(examples)  # or else the user now means to train on them
    return held, is_unseen & ~held
