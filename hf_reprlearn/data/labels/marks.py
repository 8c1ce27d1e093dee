"""Labels that say yes or no for each class: spaCy's `cats`, Prodigy's binary answers, and a column for each class."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from hf_reprlearn.data.labels.column import Cell, LabelColumn, LabelValues
from hf_reprlearn.data.labels.problems import MULTI_LABEL, SINGLE_LABEL
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.choices import PRODIGY
from hf_reprlearn.formats.columns import NoLabels
from hf_reprlearn.formats.table import Row, decoded
from hf_reprlearn.text.messages import listed

_YES, _NO, _UNKNOWN, _BLANK = "+", "-", "?", " "
_DECIMALS = re.compile(r"(?<=\d)[.,]0+(e\+00)?$")
_MARKS = {
    **dict.fromkeys(("1", "true", "yes", "x"), _YES),
    **dict.fromkeys(("0", "false", "no"), _NO),
    "-1": _UNKNOWN,
    **dict.fromkeys(("", "nan"), _BLANK),
}


def _mark(value: Any) -> str | None:
    return _BLANK if value is None else _MARKS.get(_DECIMALS.sub("", str(value).strip().lower()))


def marked_columns(rows: Sequence[Row], names: Iterable[str]) -> list[str]:
    """Return those of the columns that hold nothing but yes and no in these rows."""
    marks = {name: {_mark(row.cells.get(name)) for row in rows} for name in names}
    return [name for name, found in marks.items() if None not in found and found != {_BLANK}]


class MarkedColumn(LabelColumn):
    """A label column whose values map classes to yes or no. A cell is a tuple of classes, each after its mark.

    A class without an answer is unknown, and not a no. Only a table of columns that never says no is different: there
    people tick the classes that apply. A single class gets the counterpart `not_<class>`.
    """

    left_out = "incomplete"
    are_columns = False

    def add(self, value: Any, number: int) -> Cell:
        place, answers = self.table.place(number), decoded(value) or {}
        if not isinstance(answers, Mapping):
            raise UserError(f'{place} has {value!r:.60} in {self.column!r}. Write an object such as {{"spam": 1}}.')
        cell = []
        for key, answer in answers.items():
            if not (name := self._spelling(key, number)) or (mark := _mark(answer)) is None:
                raise UserError(f"{place} has {answer!r:.60} for the class {name!r:.60}. Give a named class 1 or 0.")
            cell.append(mark + name)
        return self._count(tuple(cell), number)

    @cached_property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(item[1:] for item in chain(*self.counts)))

    def drop_unannotated(self, problem_type: str | None) -> set[Cell]:
        """Decide whether the classes exclude each other, and drop the cells that do not say which ones apply."""
        are_ticks = self.are_columns and not any(_marked(cell, _NO) for cell in self.counts)
        answers = (_YES, _NO, _BLANK) if are_ticks else (_YES, _NO)
        partial = {cell for cell in self.counts if len(_marked(cell, *answers)) < len(self.classes)}
        without = {cell for cell in self.counts if not _marked(cell, _YES)}
        of_none = without - partial
        several = [cell for cell in self.counts if len(_marked(cell, _YES)) > 1 or cell in of_none]
        self.are_single = problem_type != MULTI_LABEL and (len(self.classes) == 1 or not several)
        if problem_type is None and not self.are_single and partial:
            cell = min(partial, key=self.first.__getitem__)
            missing = [name for name in self.classes if name not in _marked(cell, *answers)]
            raise UserError(
                f"{self.place(cell)} has no answer for {listed(missing)}, and {self.place(several[0])} shows that a "
                "text need not have exactly one class. Add the answers, or pass --problem_type multi_label to use only "
                "the texts that have them all, or --problem_type single_label to use those with one class."
            )
        if len(self.classes) == 1 or not (self.are_single or problem_type == SINGLE_LABEL):
            dropped = partial
        else:
            dropped = without if self.table.layout == PRODIGY else without & partial
        for cell in dropped:
            del self.counts[cell]
        return dropped

    def check_complete(self) -> None:
        if not (self.counts and self.classes):
            raise NoLabels(f"No text of {self.table.source} has enough answers to tell its classes. Add the others.")

    def infer_type(self, training: bool) -> str:
        return SINGLE_LABEL if self.are_single else MULTI_LABEL

    def as_classes(self, problem_type: str, known: Sequence[str], *more: Any) -> LabelValues:
        if problem_type == MULTI_LABEL and len(self.classes) < len(known):
            raise UserError(
                f"{self.table.source} has answers for {listed(self.classes)} only, but the training data has the "
                f"classes {listed(known)}. Add the others."
            )
        return super().as_classes(problem_type, known, *more)

    def _parts_of_cells(self, problem_type: str) -> dict[Cell, tuple[str, ...]]:
        parts = {cell: _marked(cell, _YES) for cell in self.counts}
        if problem_type != SINGLE_LABEL:
            return parts
        otherwise = (f"not_{self.classes[0]}",) if len(self.classes) == 1 else ()
        return self._one_each({cell: names or otherwise for cell, names in parts.items()})


class ClassColumns(MarkedColumn):
    """The same for a column for each class."""

    are_columns = True


def _marked(cell: Cell, *marks: str) -> tuple[str, ...]:
    return tuple(item[1:] for item in cell if item[0] in marks)
