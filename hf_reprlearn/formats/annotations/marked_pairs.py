"""Texts that mark two entities and have one label, as records of a text, its spans and their relation."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.relations import RELATIONS
from hf_reprlearn.formats.annotations.spans import SpanOptions
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.sentences import column_index
from hf_reprlearn.formats.table import Records, Table
from hf_reprlearn.text.entity_marks import MARK, read_marks

_LABEL_KEYS = ("relation", "label", "class", "type")
_NO_RELATION = ("other", "no_relation", "none")
_DIRECTION = re.compile(r"\(\s*(?:e1\s*,\s*e2|(e2)\s*,\s*e1)\s*\)$", re.IGNORECASE)


def marked_key(head: Sequence[Mapping[str, Any]], named: object) -> str | None:
    """Return the key of the texts with marks in the first records of a table, if it has such."""
    texts = ((key, value) for record in head for key, value in record.items() if isinstance(value, str))
    keys = (key for key, text in texts if MARK.search(text))
    return next((key for key in keys if named is None or key.lower() == str(named).lower()), None)


def pair_records(records: Records, table: Table, text_key: str, options: SpanOptions) -> Records:
    """Stream records of `text`, `entities` and `relations`. A text without a label has None as its entities."""
    label_key = _label_key(table, text_key, options.label_column)
    for number, record in records:
        place = table.place(number)
        with one_row:
            try:
                marked = read_marks(str(record.get(text_key)))
            except UserError as error:
                raise UserError(f"{place}: {error}") from None
            if marked is None:
                raise UserError(f"{place}: {text_key!r} is {record.get(text_key)!r:.60}. Mark its <e1> and <e2>.")
            label = _label(record.get(label_key), table.class_names.get(label_key, ()), place)
            direction, name = _DIRECTION.search(label), _DIRECTION.sub("", label).strip()
            head = 1 if direction and direction[1] else 0
            relations = [] if name.lower() in _NO_RELATION else [{"head": head, "tail": 1 - head, "type": name}]
            entities = list(map(list, marked[1])) if label else None
            yield number, {"text": marked[0], "entities": entities, RELATIONS: relations}


def _label_key(table: Table, text_key: str, named: str | int | None) -> str:
    if named is not None:
        return table.columns[column_index(named, table.columns, "label_column_name", table.source)]
    others = [key for key in table.columns if key != text_key]
    if len(found := [key for key in others if key.lower() in _LABEL_KEYS] or others) != 1:
        raise UserError(
            f"{table.source} has texts with <e1> and <e2>, and the columns {table.columns!r:.200}. Name the one that "
            "holds their relation with --label_column_name."
        )
    return found[0]


def _label(value: Any, names: Sequence[str], place: str) -> str:
    """Return a label's name, or "" if there is none. A bare number would not say which class means no relation."""
    if type(value) is int and names and value < len(names):
        return names[value] if value >= 0 else ""
    if value is None or (isinstance(value, str) and not value.strip().isdigit()):
        return (value or "").strip()
    raise UserError(
        f"{place} has the label {value!r:.60}. Write a name such as Cause-Effect(e1,e2), or Other for no relation."
    )
