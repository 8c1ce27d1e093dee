"""Reading the fields of documents from the columns of a table."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from numbers import Number
from typing import Any

import numpy as np

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.columns import find
from hf_reprlearn.formats.delimited import warn_if_joined
from hf_reprlearn.formats.table import Table, decoded
from hf_reprlearn.runtime.texts import check_text, is_missing, is_words
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)


def parse_fields(given: Sequence[str], flag: str) -> dict[str, str]:
    """Map each field to its column. An item is "name" or "name=column", and a single item may list them with commas."""
    items = [item.partition("=") for item in (given[0].split(",") if len(given) == 1 else given)]
    columns = {name.strip(): (column if equals else name).strip() for name, equals, column in items}
    if len(set(columns.values())) < len(items) or not all([*columns, *columns.values()]):
        raise UserError(f"--{flag} {' '.join(given)} must name each field once, as in topic headline=title body.")
    return columns


def check_fields(given: Sequence[Any], names: Sequence[str]) -> None:
    """Refuse a field that is not among a model's `names`."""
    for name in given:
        if name not in names:
            raise UserError(f"The model has no field {name!r:.60}, only {listed(names)}.{suggestion(str(name), names)}")


def field_text(value: Any) -> str:
    """Return a cell as text: empty if it is missing, a number or a date spelled out, and a list with commas."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if is_words(items := decoded(value)):
        value = ", ".join(items)
    if is_missing(value):
        return ""
    if isinstance(value, float) and value.is_integer():  # as pandas has a column of years with a gap
        value = int(value)
    if not isinstance(value, str | Number | date):
        raise UserError(f"A field holds {value!r:.60}. Make it a text, a number, a date or a list of texts.")
    return check_text(str(value)).replace("\r\n", "\n").strip()


def field_columns(settings: Mapping[str, Any]) -> dict[str, str]:
    """Map each field in a model's saved `settings` to the column that it was learnt from."""
    return {name: settings.get("columns", {}).get(name, name) for name in settings.get("fields", ())}


def likely_columns(fields: Mapping[str, str], required: Mapping[str, str]) -> list[str]:
    """Name the columns that `read_documents` will look for, as `Hints.columns`."""
    return list(required.values()) or [*fields, *fields.values()]


def find_columns(table: Table, fields: Mapping[str, str], required: Mapping[str, str]) -> dict[str, str]:
    """Map each field to the first free column of: its `required` one, its usual one, and the one of its own name."""
    usual = {name: column for name, column in fields.items() if name not in required}
    columns: dict[str, str] = {}
    for name, wanted in [*required.items(), *usual.items(), *zip(usual, usual, strict=True)]:
        if name not in columns and (column := find(table, wanted)) is not None and column not in columns.values():
            columns[name] = column
    return columns


def read_documents(
    table: Table, fields: Mapping[str, str], required: Mapping[str, str], flag: str | None = None
) -> Iterator[dict[str, str]]:
    """Stream the text of each field for every row.

    Args:
        table: The documents.
        fields: The usual column of each field.
        required: The column of some of them, which the table must have. Any other is read if it has a column.
        flag: The flag that sets `required`, if there is one.
    """
    check_fields(list(required), names := list(fields))
    columns = find_columns(table, fields, required)
    if not columns or required.keys() - columns.keys():
        name = next(name for name in [*required, *names] if name not in columns)
        advice = f"Name its column with --{flag} {name}=COLUMN, or without a header give its number."
        raise UserError(
            f"{table.source} has no column {required.get(name, fields[name])!r}, only {listed(table.columns, 30)}, "
            f"so the field {name!r} is not found. {advice if flag else 'Rename the column that holds it.'}"
        )
    if absent := [name for name in names if name not in columns]:
        logger.info("%s has no column for %s.", table.source, listed(absent))
    for row in table.read(list(columns.values())):
        warn_if_joined(table, row)
        with one_row:
            try:
                yield {name: _cell(table, column, row.cells.get(column)) for name, column in columns.items()}
            except UserError as error:
                raise UserError(f"{table.place(row.number)}: {error}") from error


def _cell(table: Table, column: str, value: Any) -> str:
    if (classes := table.class_names.get(column)) and value is not None:  # a `ClassLabel` is -1 where it is unknown
        value = [classes[each] for each in np.atleast_1d(value) if each >= 0]
    return field_text(value)
