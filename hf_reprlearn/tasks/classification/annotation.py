"""A classifier's predictions for people to correct."""

from collections.abc import Iterable, Iterator
from itertools import tee

from hf_reprlearn.formats.annotations.writing import CHOICES, NUMBER, Prediction
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.classes import LabelPredictor, marked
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
        found = self.stream((row for _, row in rows), top_k=None)
        for ranked, (number, row) in zip(found, copies, strict=True):
            if self.problem_type == MULTI_LABEL:
                chosen = marked([each for each in ranked if each["score"] > 0.5], "truncated" in ranked[0])
                yield Prediction(number, row, chosen, min(max(each["score"], 1 - each["score"]) for each in ranked))
            else:
                yield Prediction(
                    number, row, ranked[0], None if self.problem_type == REGRESSION else ranked[0]["score"]
                )

    def _checked_row(self, row: TextRow) -> TextRow:
        """An input that is not from a table gets its texts as its cells."""
        example = self.check_input(example_in(row), None)
        return TextRow(example, row.cells, row.text_columns) if row.cells else TextRow(example, example, list(example))
