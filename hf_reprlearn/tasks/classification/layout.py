"""The inputs of an example: one text, a pair of texts, or a text with choices."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from hf_reprlearn.data.labels.column import listed
from hf_reprlearn.data.labels.problems import MULTIPLE_CHOICE, PAIRS
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE
from hf_reprlearn.formats.table import Row, Table


@dataclass(frozen=True)
class Layout:
    """The columns of an example's texts. Each choice is preceded by the column `stem`, which is SWAG's `sent2`."""

    table: Table
    texts: list[str]
    choices: list[str] = field(default_factory=list)
    stem: str | None = None

    @property
    def is_pair(self) -> bool:
        return len(self.texts) == 2

    @property
    def columns(self) -> list[str]:
        return [*self.texts, *self.choices, *filter(None, [self.stem])]

    def example(self, row: Row) -> dict[str, Any]:
        for column in self.columns:
            if column not in row.cells:
                raise UserError(f"{self.table.place(row.number)} has no {column!r}. Give every example the same keys.")
        texts = [self._text(row, row.cells[column]) for column in self.texts]
        choices = self._choices(row) if self.choices else []
        if sum(map(len, texts + choices)) > MAX_EXAMPLE_CHARACTERS:
            raise UserError(
                f"{self.table.place(row.number)} is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. "
                "Shorten or split it."
            )
        return dict(zip(("text", "text_pair"), texts, strict=False)) | ({"choices": choices} if choices else {})

    def _choices(self, row: Row) -> list[str]:
        values = [row.cells[column] for column in self.choices] if len(self.choices) > 1 else row.cells[self.choices[0]]
        endings = [self._text(row, value) for value in values] if isinstance(values, list) else []
        while endings and not endings[-1]:
            endings.pop()
        if len(endings) < 2 or not all(endings):
            raise UserError(
                f"{self.table.place(row.number)} has the choices {values!r:.80}. Give two or more, none of them empty: "
                "as a list in 'choices', or in the columns ending0, ending1, ..."
            )
        stem = self._text(row, row.cells[self.stem]) if self.stem else ""
        return [f"{stem} {ending}".lstrip() for ending in endings]

    def _text(self, row: Row, value: Any) -> str:
        if value is None or value != value:  # a data frame's empty cell is NaN
            return ""
        if not isinstance(value, str | int | float | Decimal) or SURROGATE.search(text := str(value)):
            raise UserError(
                f"{self.table.place(row.number)} has the text {value!r:.60}. Make it a string of valid Unicode, or "
                "name another column with --text_column_names."
            )
        return text.strip()


def find_layout(table: Table, names: Sequence[str] | None, problem_type: str | None) -> Layout:
    choices = columns.choice_columns(table) if problem_type in (None, MULTIPLE_CHOICE) else []
    if problem_type == MULTIPLE_CHOICE and not choices:
        raise UserError(
            f"{table.source} has no choices, only the columns {listed(table.columns)}. Add 'choices' with a list in "
            "each row, or ending0, ending1, ...; or change --problem_type."
        )
    texts = columns.text_columns(table, names, pairs=not choices)
    if choices:
        return Layout(table, texts[:1], choices, texts[1] if len(texts) == 2 else columns.find(table, "sent2"))
    if problem_type == PAIRS and len(texts) < 2:
        raise UserError(
            f"--problem_type pairs needs two texts, but {table.source} gives only {texts[0]!r}. Name two of "
            f"{listed(table.columns)} with --text_column_names."
        )
    return Layout(table, texts)
