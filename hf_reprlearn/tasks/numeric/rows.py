"""What every numeric format is read into, and what its reader is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.data.labels.column import Cell, Labels, listed
from hf_reprlearn.data.labels.matching import how_to_rename
from hf_reprlearn.data.labels.problems import SINGLE_LABEL
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.errors import UserError


@dataclass(frozen=True)
class NumericRows:
    """Examples in memory. `features` is `(examples, size)`, and `labels` has the name of each one's class.

    `names` are the features' columns and `label_column` that of the labels, if they came from a table.
    """

    source: str
    features: NDArray[Any]
    labels: NDArray[Any] | None = None
    classes: list[str] = field(default_factory=list)
    names: list[str] | None = None
    label_column: str | None = None
    image_shape: list[int] | None = None

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"features": self.features[index]} | ({} if self.labels is None else {"label": self.labels[index]})

    def select(self, indices: NDArray[np.int64]) -> Self:
        return replace(
            self, features=self.features[indices], labels=None if self.labels is None else self.labels[indices]
        )


class Known(NamedTuple):
    """What a model was trained on, or the training split has. Other data is read to match."""

    size: int | None = None
    names: Sequence[str] | None = None
    label_column: str | None = None
    classes: Sequence[str] = ()


class Wanted(NamedTuple):
    """Whether `labels` are needed, and the columns that the user named."""

    labels: bool = False
    label_column: str | None = None
    feature_columns: Sequence[str] | None = None
    encoding: str | None = None
    known: Known = Known()
    rename: Renaming | None = None


def class_names(column: Labels, cells: Sequence[Cell], wanted: Wanted) -> dict[str, Any]:
    """Return the `labels` and `classes` of `NumericRows`. Refuse labels that share no name with the known classes."""
    for cell in column.counts:
        if not cell or not isinstance(cell, str):
            raise UserError(f"{column.place(cell)} needs one label, but has {cell or 'none'}. Label or remove it.")
    if column.are_numbers():
        for cell, number in column.as_scores().values.items():
            if not number.is_integer():
                raise UserError(
                    f"{column.place(cell)} has the label {cell}, but this network learns classes, and not scores. "
                    "Check --label_column_name."
                )
    known = wanted.known.classes
    meaning = column.as_classes(SINGLE_LABEL, known, (), bool(known), wanted.rename or Renaming())
    for cell in column.counts:
        if cell not in meaning.values:
            raise UserError(f"{column.place(cell)} has {cell!r}, which stands for no label. Label or remove it.")
    if known and (found := set(meaning.values.values())).isdisjoint(known):
        raise UserError(
            f"{column.table.source} has the labels {listed(sorted(found))}, and the model {listed(known)}. "
            f"{how_to_rename(sorted(found))}"
        )
    return {"labels": np.array([meaning.values[cell] for cell in cells], object), "classes": meaning.classes}
