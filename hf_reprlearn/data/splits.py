"""The train, validation and test splits of a run."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import LIMITS, SourceArguments
from hf_reprlearn.data.arrow import iter_blocks
from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.data.seen import SeenExamples


@dataclass(frozen=True, kw_only=True)
class Splits:
    """The data of one run.

    `tags` are those of all the training data, before any is held out or cut, without the mark of an unlabelled word.
    `sources` has a short name for each split, and `description` is the record kept in results.json. `digest`
    changes whenever the training data does.
    """

    train: Dataset
    validation: Dataset | None
    test: Dataset | None
    tags: set[str]
    sources: dict[str, str]
    description: dict[str, Any]
    digest: str


def build_splits(
    found: Mapping[str, Dataset],
    sources: Mapping[str, str],
    about: Mapping[str, Any],
    arguments: SourceArguments,
    seed: int,
    seen: SeenExamples,
    count_words: Callable[[Dataset], int],
    digest_columns: Sequence[str] | None = None,
    notes: Mapping[str, dict[str, Any]] | None = None,
) -> Splits:
    """Hold out validation data if none was found, cut each split to its limit, and describe the result.

    The description begins with what is known `about` the data as a whole. `notes` add to that of a split.
    """
    loaded, sources = dict(found), {split: sources[split] for split in found}
    if held_out := "validation" not in found:
        source = sources["validation"] = sources["train"]
        loaded["train"], loaded["validation"] = hold_out(
            found["train"], arguments.validation_fraction, seed, source, seen
        )
    loaded = {split: first_rows(loaded[split], split, arguments) for split in LIMITS if split in loaded}

    description = dict(about)
    for split, dataset in loaded.items():
        description[split] = {"source": sources[split], "sentences": len(dataset), "words": count_words(dataset)}
        description[split] |= (notes or {}).get(split, {})
    description["validation"]["held_out"] = held_out
    return Splits(
        train=loaded["train"],
        validation=loaded["validation"],
        test=loaded.get("test"),
        tags=set(),
        sources=sources,
        description=description,
        digest=digest_of(loaded["train"], digest_columns),
    )


def digest_of(dataset: Dataset, columns: Sequence[str] | None = None, prefix: str = "") -> str:
    """A short checksum of the `prefix`, and of these columns or else of all."""
    digest = hashlib.sha256(prefix.encode())
    for block in iter_blocks(dataset, columns):
        digest.update(json.dumps(block).encode())
    return digest.hexdigest()[:12]


def first_rows(dataset: Dataset, split: str, arguments: object) -> Dataset:
    """Keep as many rows as the split's key in `LIMITS` allows."""
    limit = getattr(arguments, LIMITS[split])
    return dataset if limit is None or limit >= len(dataset) else dataset.select(range(limit))
