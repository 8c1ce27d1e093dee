"""A classifier's predictions for people to correct."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import tee

from hf_reprlearn.formats.annotations.writing import CHOICES, NUMBER, Prediction
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.classes import LabelPredictor, abstention, marked
from hf_reprlearn.runtime.inputs import example_in
from hf_reprlearn.text.heads import MULTI_LABEL, REGRESSION


class LabelAnnotator(LabelPredictor):
    """Has what `write_annotations` asks of a pipeline."""

    @property
    def annotation_kind(self) -> str:
        return NUMBER if self.problem_type == REGRESSION else CHOICES

    def annotate(self, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
        """Label numbered rows for `write_annotations`. A label set's confidence is its least sure decision's."""
        rows, copies = tee((number, self._checked_row(row)) for number, row in rows)
        parameters = self.parameters()
        limits = self.calibration.thresholds(self.labels, self.problem_type, parameters.threshold)
        thresholds = dict(zip(self.labels, limits.tolist(), strict=True))
        found = self._stream((row for _, row in rows), replace(parameters, top_k=None, threshold=None))
        for ranked, (number, row) in zip(found, copies, strict=True):
            chosen = [each for each in ranked if each["score"] > thresholds[each["label"]]]
            if self.problem_type == MULTI_LABEL:
                least = min(max(each["score"], 1 - each["score"]) for each in ranked)
                yield Prediction(number, row, marked(chosen, "truncated" in ranked[0]), least)
            else:
                best = ranked[0] if chosen else abstention(ranked[0])
                yield Prediction(number, row, best, None if self.problem_type == REGRESSION else best["score"])

    def _checked_row(self, row: TextRow) -> TextRow:
        """An input that is not from a table gets its texts as its cells."""
        example = self.check_input(example_in(row), None)
        return TextRow(example, row.cells, row.text_columns) if row.cells else TextRow(example, example, list(example))
