"""Fingerprints of the examples that a model was trained on, so that further training validates only on others."""

import hashlib
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from hf_reprlearn.data.arrow import iter_blocks
from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.contents import BOOKKEEPING, has_other_weights

FINGERPRINTS = f"{BOOKKEEPING}/fingerprints.npz"

Fingerprints = NDArray[np.uint64]


class ExampleColumns(NamedTuple):
    """Says which columns of an example are inputs and which are labels.

    Further training recognises an example by its inputs, so that it never validates on one that the model has been
    trained on. A data set need not have all of the columns.

    Attributes:
        inputs: The columns that the model reads. By default every column counts.
        labels: The columns that it predicts.
    """

    inputs: Sequence[str] = ()
    labels: Sequence[str] = ()


ALL_COLUMNS = ExampleColumns()


def fingerprints_of(examples: Any, columns: ExampleColumns) -> Fingerprints:
    """Hash each example of a `Dataset` or of `NumericRows` to 64 bits.

    The hash covers the input, ignoring letter case and white space, and the names of the label columns. So correcting
    a label does not change it, but a text that a language model has read is still new to a classifier.
    """
    digests = (hashlib.blake2b(content, digest_size=8).digest() for content in _contents(examples, columns))
    return np.fromiter((int.from_bytes(digest) for digest in digests), np.uint64, len(examples))


def _contents(examples: Any, columns: ExampleColumns) -> Iterator[bytes]:
    if not isinstance(examples, Dataset):
        kind = b"" if examples.labels is None else b"label"
        yield from (kind + row.astype("<f4").tobytes() for row in examples.features)
        return
    inputs, labels = ([name for name in names if name in examples.column_names] for names in columns)
    for block in iter_blocks(examples, inputs):
        for values in zip(*block.values(), strict=True):
            yield "\n".join([*labels, *("".join(_joined(value).split()).casefold() for value in values)]).encode()


def _joined(value: Any) -> str:
    if isinstance(value, list):
        return "".join(item if isinstance(item, str) else _joined(item) for item in value)
    return "" if value is None else str(value)


def _union(parts: Iterable[Fingerprints] = ()) -> Fingerprints:
    return np.unique(np.concatenate([np.empty(0, np.uint64), *parts]))


@dataclass(frozen=True)
class SeenExamples:
    """The examples of all of a model's training runs. The record is saved in its folder, and is never published.

    Attributes:
        learnt: The fingerprints of the training examples.
        held_out: Those of the examples that were held out for validation.
        is_complete: False if some round left no record, so that the model may have learnt any example.
    """

    learnt: Fingerprints = field(default_factory=_union)
    held_out: Fingerprints = field(default_factory=_union)
    is_complete: bool = True

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> Self | None:
        """Read a model folder's record. A model from the Hub has none."""
        if not (path := Path(model, FINGERPRINTS).expanduser()).is_file():
            return None
        is_current = not has_other_weights(Path(model).expanduser())
        try:
            with np.load(path) as saved:
                return cls(saved["learnt"], saved["held_out"], bool(saved["is_complete"]) and is_current)
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} cannot be read ({error}). Copy it again, or delete it.") from error

    def save(self, folder: Path) -> None:
        (folder / BOOKKEEPING).mkdir(exist_ok=True)
        np.savez(folder / FINGERPRINTS, learnt=self.learnt, held_out=self.held_out, is_complete=self.is_complete)

    def __or__(self, other: Self) -> Self:
        """Join the records of two models, such as a student's starting point and its teacher."""
        joined = _union([self.learnt, other.learnt]), _union([self.held_out, other.held_out])
        return type(self)(*joined, self.is_complete and other.is_complete)


NOTHING_SEEN = SeenExamples()
