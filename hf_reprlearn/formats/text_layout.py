"""Reading the inputs of an example from a row: one text, a pair of texts, or a text with choices."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE, too_long
from hf_reprlearn.formats.table import Row, Table, decoded
from hf_reprlearn.text.messages import listed


@dataclass(frozen=True)
class TextLayout:
    """The columns that hold an example's inputs.

    Attributes:
        table: The table that they belong to.
        texts: One column, or two for a pair.
        choices: One column of lists, or a column for each choice.
        stem: A column whose text is put before each choice, such as SWAG's `sent2`.
    """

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
        """Return a row's `text`, and its `text_pair` or its `choices` if it has them."""
        place = self.table.place(row.number)
        for column in self.columns:
            if column not in row.cells:
                raise UserError(f"{place} has no {column!r}. Give every example the same keys.")
        texts = [cell_text(row.cells[column], place) for column in self.texts]
        choices = self._choices(row, place) if self.choices else []
        if sum(map(len, texts + choices)) > MAX_EXAMPLE_CHARACTERS:
            raise too_long(place)
        return dict(zip(("text", "text_pair"), texts, strict=False)) | ({"choices": choices} if choices else {})

    def _choices(self, row: Row, place: str) -> list[str]:
        values = [row.cells[column] for column in self.choices]
        values = values if len(values) > 1 else decoded(values[0])
        endings = [cell_text(value, place) for value in values] if isinstance(values, list) else []
        while endings and not endings[-1]:
            endings.pop()
        if len(endings) < 2 or not all(endings):
            raise UserError(
                f"{place} has the choices {values!r:.80}. Give two or more, none of them empty: "
                "as a list in 'choices', or in the columns ending0, ending1, ..."
            )
        stem = cell_text(row.cells[self.stem], place) if self.stem else ""
        return [f"{stem} {ending}".lstrip() for ending in endings]


def find_layout(table: Table, names: Sequence[str] | None, has_choices: bool | None = None) -> TextLayout:
    """Find the columns of a table's inputs.

    Args:
        table: The table.
        names: The one or two columns of text, if the user has named them.
        has_choices: Whether the examples are multiple-choice questions. By default the columns decide.
    """
    choices = [] if has_choices is False else columns.choice_columns(table)
    if has_choices and not choices:
        raise UserError(
            f"{table.source} has no choices, only the columns {listed(table.columns)}. Add 'choices' with a list in "
            "each row, or ending0, ending1, ...; or change --problem_type."
        )
    texts = columns.text_columns(table, names, pairs=not choices)
    if choices:
        return TextLayout(table, texts[:1], choices, texts[1] if len(texts) == 2 else columns.find(table, "sent2"))
    return TextLayout(table, texts)


def cell_text(value: Any, place: str) -> str:
    """Return a cell as text. A missing value is empty, and a number is spelled out."""
    if value is None or value != value:  # a data frame's empty cell is NaN
        return ""
    if not isinstance(value, str | int | float | Decimal) or SURROGATE.search(text := str(value)):
        raise UserError(
            f"{place} has the text {value!r:.60}. Make it one string of valid Unicode, or name another column with "
            "--text_column_names."
        )
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise too_long(place)
    return text.strip()
