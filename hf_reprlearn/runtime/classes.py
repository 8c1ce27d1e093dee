"""Predicting for whole texts and pairs: a classifier's labels, and the cosines of a sentence encoder."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import NO_PREFERENCE, PreferredColumns
from hf_reprlearn.options import option
from hf_reprlearn.runtime.calibration import Calibration, ThresholdParameters
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.output import short_floats
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.texts import check_text, in_buffers
from hf_reprlearn.runtime.whole_texts import WholeTextRunner, unit_rows
from hf_reprlearn.text.heads import MULTI_LABEL, REGRESSION
from hf_reprlearn.tokenization.encoded_texts import Example

logger = logging.getLogger(__name__)

BEST_ONLY: Any = object()
"""The default of `top_k`, for which None means all labels."""


@dataclass(frozen=True, kw_only=True)
class LabelParameters:
    """Choosing among labels."""

    top_k: int | None = option("Give a list of so many labels, answers or tokens, best first.", BEST_ONLY)

    def __post_init__(self) -> None:
        if isinstance(self.top_k, int) and self.top_k < 1:
            raise UserError(f"top_k={self.top_k} would give nothing. Give 1 or more.")

    @property
    def count(self) -> int | None:
        """How many labels are wanted. None is all."""
        return 1 if self.top_k is BEST_ONLY else self.top_k

    def pick(self, ranked: list[Any]) -> Any:
        """Return the best of the ranked labels, or with `top_k` a list of the best."""
        return ranked[0] if self.top_k is BEST_ONLY else ranked[: self.top_k]


@dataclass(frozen=True, kw_only=True)
class TruncationParameters:
    """Reading long texts."""

    truncation: bool = option("Cut a long text to the model's window, and mark its result as truncated.", False)


@dataclass(frozen=True, kw_only=True)
class TextLabelParameters(TruncationParameters, LabelParameters):
    """Choosing among the labels of whole texts."""


@dataclass(frozen=True, kw_only=True)
class ClassParameters(ThresholdParameters, TextLabelParameters):
    """Choosing among the classes of whole texts."""

    def __post_init__(self) -> None:
        TextLabelParameters.__post_init__(self)
        ThresholdParameters.__post_init__(self)


class ExamplePredictor(Predictor):
    """Reads texts or pairs, as `{"text", "text_pair"}`.

    Attributes:
        runner: Maps examples of one kind to a row for each.
        is_pair: Whether the model reads pairs. None for a stock model, which does not say.
        columns: The columns of a table that the model was trained on.
    """

    parameters_class: ClassVar[type] = TruncationParameters
    runner: WholeTextRunner
    is_pair: bool | None = None
    columns: PreferredColumns = NO_PREFERENCE

    def read(self, inputs: Inputs) -> Groups:
        return inputs.read(self.columns, self.is_pair)

    def check_input(self, item: Any, parameters: Any) -> Example:
        return example_of(item, self.is_pair)

    def batches(self, examples: Iterable[Example]) -> Iterator[list[Example]]:
        """Yield runs of examples of one kind, such as pairs."""
        for held in in_buffers(examples, lambda example: len(str(example))):
            for _, alike in groupby(held, key=lambda example: (len(example), len(example.get("choices", ())))):
                yield list(alike)


class LabelPredictor(ExamplePredictor):
    """Gives each text or pair its labels. The `runner` returns logits."""

    parameters_class: ClassVar[type] = ClassParameters
    labels: Sequence[str]
    problem_type: str
    calibration: Calibration = Calibration()

    def parameters(self, **given: Any) -> ClassParameters:
        parameters = super().parameters(**given)
        if parameters.threshold is not None and self.problem_type == REGRESSION:
            raise UserError("This model predicts a number, with no confidence. Leave threshold out.")
        return parameters

    def run(self, items: Iterator[Example], parameters: ClassParameters) -> Iterator[Any]:
        for batch in self.batches(items):
            logits, are_cut = self.runner.read(batch, parameters.truncation)
            yield from map(marked, self._best_labels(logits, parameters), are_cut.tolist())

    def _best_labels(self, logits: NDArray[np.float32], parameters: ClassParameters) -> Iterator[Any]:
        """Yield the result of each row of `(examples, labels)` logits. The model's thresholds spare a `top_k` list."""
        scores, is_list = self.calibration.scores(logits, self.problem_type), parameters.top_k is not BEST_ONLY
        passes = scores > self.calibration.thresholds(self.labels, self.problem_type, parameters.threshold)
        if is_list and parameters.threshold is None:
            passes[:] = True
        counts, is_set = passes.sum(1).tolist(), self.problem_type == MULTI_LABEL and not is_list
        keys = np.where(passes, -logits, np.inf) if is_set else -logits
        order = np.argsort(keys, axis=1, kind="stable")[:, : max(counts) if is_set else parameters.count]
        for places, best, count in zip(order, np.take_along_axis(scores, order, 1), counts, strict=True):
            pairs = zip(places.tolist(), best.tolist(), strict=True)
            ranked = [{"label": self.labels[place], "score": score} for place, score in pairs]
            yield ranked[:count] if is_set or is_list else ranked[0] if count else abstention(ranked[0])


class CosinePredictor(ExamplePredictor):
    """Gives each pair the cosine of its two texts. The `runner` returns vectors."""

    is_pair: bool | None = True

    def run(self, items: Iterator[Example], parameters: Any) -> Iterator[Any]:
        for batch in self.batches(items):
            cosines, are_cut = pair_cosines(self.runner, batch, parameters.truncation)
            yield from (marked({"score": cosine}, cut) for cosine, cut in zip(cosines.tolist(), are_cut, strict=True))


def pair_cosines(
    runner: WholeTextRunner, pairs: Sequence[Example], truncation: bool
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Return the cosine of each pair's two vectors, and whether either text was cut."""
    sides = ([{"text": pair[name]} for pair in pairs] for name in ("text", "text_pair"))
    (first, first_cut), (second, second_cut) = (runner.read(side, truncation) for side in sides)
    return (unit_rows(first) * unit_rows(second)).sum(1), first_cut | second_cut


def abstention(best: dict[str, Any]) -> dict[str, Any]:
    """Return the result of a text whose `best` class is too unsure: that class's score, without its label."""
    return best | {"label": None}


def marked(result: Any, is_cut: bool) -> Any:
    """Add `"truncated": True` to a cut text's result, or to each entry of it. No labels become one that is None."""
    if not is_cut:
        return result
    if isinstance(result, list):
        return [marked(entry, True) for entry in result or [{"label": None, "score": 0.0}]]
    return result | {"truncated": True}


def vector_record(vector: NDArray[np.float32], is_cut: bool, truncation: bool) -> Any:
    """Return what is printed of a vector: its numbers, or with `truncation` those beside whether its text was cut."""
    return {"vector": short_floats(vector), "truncated": bool(is_cut)} if truncation else short_floats(vector)


def example_of(item: Any, is_pair: bool | None) -> Example:
    """Return a text, a list of two or a dictionary as `{"text", "text_pair"}`. With `is_pair`, a tab splits a text."""
    if isinstance(item, Mapping) and "text" in item:
        texts = [item[name] for name in ("text", "text_pair") if item.get(name) is not None]
    elif isinstance(item, list | tuple):
        texts = list(item)
    else:
        texts = item.split("\t") if is_pair and isinstance(item, str) else [item]
    if len(texts) not in {None: (1, 2), False: (1,), True: (2,)}[is_pair]:
        wanted = "pairs: a dict of text and text_pair, or two texts with a tab between" if is_pair else "single texts"
        raise UserError(f"This model reads {wanted}. It got {item!r:.60}.")
    return dict(zip(("text", "text_pair"), map(check_text, texts), strict=False))


def warn_of_cuts(cut: int, total: int, window: int, source: str = "") -> None:
    """Warn that `cut` of `total` examples were truncated to `window` tokens, if any were."""
    if cut:
        logger.warning(
            "%s%d of %d examples are longer than the model's window of %d tokens, and are cut.",
            source and f"{source}: ",
            cut,
            total,
            window,
        )
