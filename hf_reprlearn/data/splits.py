"""The train, validation and test splits of a run."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from hf_reprlearn.data.arguments import limit_of
from hf_reprlearn.data.arrow import iter_blocks
from hf_reprlearn.data.seen import ALL_COLUMNS, ExampleColumns

NO_VALIDATION = "no_validation"
"""The key of a description that says why a run has no validation split, where its task usually has one."""

HOW_TO_VALIDATE = (
    "To get one, give a `--validation_file`, or pass `--validation_fraction 0.2`. Most runs can instead take "
    "`--cross_validation 5`, which holds nothing out."
)


@dataclass(frozen=True, kw_only=True)
class Splits:
    """The data of one run.

    Attributes:
        train: The training examples.
        validation: The examples that choose the best checkpoint. None if none are given and none are held out.
        test: The examples that are scored at the end.
        more_tests: Further test splits by name, such as MNLI's mismatched dev set.
        tags: The tags or classes of all the training data, before any was held out or cut.
        sources: A short name for each split.
        description: What results.json records as `data`.
        digest: A checksum of the training data.
        former_digests: Other checksums that earlier releases gave the same data. They may be computed lazily.
        columns: The `Reader.columns`, by which the examples are fingerprinted.
        folds: With `cross_validation`, the fold of each training example.
    """

    train: Dataset
    validation: Dataset | None
    test: Dataset | None
    more_tests: dict[str, Dataset] = field(default_factory=dict)
    tags: set[str] = field(default_factory=set)
    sources: dict[str, str]
    description: dict[str, Any]
    digest: str
    former_digests: Iterable[str] = ()
    columns: ExampleColumns = ALL_COLUMNS
    folds: NDArray[np.int64] | None = None


def digest_of(dataset: Dataset, columns: Sequence[str] | None = None, prefix: str = "") -> str:
    """Return a short checksum of `prefix` and a data set's `columns`, which are by default all."""
    digest = hashlib.sha256(prefix.encode())
    for block in iter_blocks(dataset, columns):
        digest.update(json.dumps(block).encode())
    return digest.hexdigest()[:12]


def first_rows(dataset: Dataset, split: str, arguments: object) -> Dataset:
    """Keep as many rows as `--max_train_samples`, or its counterpart for this split, allows."""
    limit = limit_of(arguments, split)
    return dataset if limit is None or limit >= len(dataset) else dataset.select(range(limit))
