"""`NumericRows`, the examples of the numeric tasks, and the options with which they are read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_reprlearn.data.labels.column import Cell, LabelColumn
from hf_reprlearn.data.labels.one_class import one_class_each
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

    def select(self, indices: NDArray[np.int64] | range) -> Self:
        return replace(
            self, features=self.features[indices], labels=None if self.labels is None else self.labels[indices]
        )


class TrainingLayout(NamedTuple):
    """The features and classes of a trained model or of the training split, which other data has to match.

    Attributes:
        size: The number of features.
        names: Their columns, if they came from a table with a header.
        label_column: The column of the labels.
        classes: The class names.
    """

    size: int | None = None
    names: Sequence[str] | None = None
    label_column: str | None = None
    classes: Sequence[str] = ()


class NumericOptions(NamedTuple):
    """How to read numeric data.

    Attributes:
        labels: Whether labels are needed.
        label_column: The column of labels that the user named.
        feature_columns: The columns of features that the user named.
        encoding: A text file's encoding.
        known: What the data has to match.
        rename: The user's `--rename_labels`.
    """

    labels: bool = False
    label_column: str | None = None
    feature_columns: Sequence[str] | None = None
    encoding: str | None = None
    known: TrainingLayout = TrainingLayout()
    rename: Renaming | None = None


def labels_and_classes(column: LabelColumn, cells: Sequence[Cell], options: NumericOptions) -> dict[str, Any]:
    """Return the fields `labels` and `classes` of `NumericRows`. Refuse labels that match no known class."""
    meaning = one_class_each(column, options.known.classes, options.rename or Renaming())
    return {"labels": np.array([meaning.values[cell] for cell in cells], object), "classes": meaning.classes}


def array_rows(values: ArrayLike, source: str) -> NumericRows:
    """Flatten `(examples, ...)` numbers to float32 features. uint8 stays uint8, in a quarter of the memory."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise UserError(f"{source} has examples of different sizes. Give each as many numbers.") from error
    if array.dtype.kind not in "buif" or array.ndim < 2 or not array.size:
        raise UserError(
            f"{source} is an array of {array.dtype} in the shape {array.shape}. Give numbers in the shape (examples, "
            "features), or (examples, height, width) for images."
        )
    with np.errstate(over="ignore"):
        features = array.reshape(len(array), -1).astype(np.uint8 if array.dtype == np.uint8 else np.float32, copy=False)
    if not math.isfinite(features.sum(dtype=np.float64)):
        row = int(np.isfinite(features).all(1).argmin())
        raise UserError(f"{source}, row {row} has a number that is NaN, infinite or beyond float32. Mend or remove it.")
    return NumericRows(source, features, image_shape=image_shape(array.shape[1:]))


def image_shape(shape: tuple[int, ...]) -> list[int] | None:
    """Return the shape of one example if that is (height, width), or (height, width, 3) for colours."""
    if len(shape) == 2 or shape[2:] == (1,):
        return list(shape[:2])
    return list(shape) if shape[2:] == (3,) else None
