"""Labels for whole texts, in the exports of Label Studio, Prodigy and doccano."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.label_studio import read_export
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.json import is_task
from hf_reprlearn.formats.table import Records, Row, Table, decoded, record_table

DOCCANO, LABEL_STUDIO, PRODIGY = TOOLS = "doccano", "Label Studio", "Prodigy"

_VERDICTS = ("accept", "reject", "ignore")  # Prodigy's
_BETWEEN_LABELS = re.compile("(?<=.)#(?=[^#])")  # doccano's, in CSV. A label may end in one, as C# does.


def annotated_rows(table: Table, repairs: Repairs, named_columns: Collection[str], may_split: bool) -> Table:
    """Turn a tool's export into a flat table of its annotated texts. Any other table keeps its rows.

    Args:
        table: A table that was opened with `keep_annotations`.
        repairs: Counts the texts that are left out.
        named_columns: The columns that the user named. If `answer` is one, it is not Prodigy's verdict.
        may_split: Whether a `#` in doccano's CSV may separate labels.

    Returns:
        A table whose `layout` names the tool, and whose `label_columns` are those that the annotators filled in.
    """
    if table.format != "json":
        if table.unit == "row":
            return table
        if {"annotator", "annotation_id"}.issubset(table.columns):
            return _label_studio_csv(table)
        if not {"label", "answer"}.issubset(table.columns) or "answer" in named_columns:
            return _doccano_csv(table, may_split)
        head = list(islice(rows := iter(table), 1))
        table = replace(table, read=lambda _: chain(head, rows))
        if not any(row.cells["answer"] in _VERDICTS for row in head):  # or it is Prodigy's, saved as a table
            return table
    records, source, unit = table.records(), table.source, table.unit
    number, first = next(records)
    records = chain([(number, first)], records)
    layout, text_column = None, None
    labels = _first_present(first, "accept", "label")
    if first.get("answer") in _VERDICTS and labels and "answer" not in named_columns:
        is_binary = labels == ["label"] and isinstance(first["label"], str)
        layout, records = PRODIGY, (_answers_by_text if is_binary else _accepted)(records, table, repairs)
    elif is_task(first):
        export = read_export(records, source, unit, repairs)
        if export.span_controls and not export.text_controls and "data" in first:
            raise UserError(f"{source} has spans, which a recipe such as conll2003/bilstm-crf learns, and no choices.")
        layout, records, labels = LABEL_STUDIO, iter(export.records), list(export.text_controls)
        text_column = next(iter(export.text_controls.values()), None)
    elif "Comments" in first or first.keys() >= {"cats", "entities"}:
        layout, labels = DOCCANO, _first_present(first, "cats", "label")
    flat = record_table(records, source, unit)
    return replace(flat, format="json", layout=layout, text_column=text_column, label_columns=labels if layout else ())


def _first_present(keys: Collection[str], *names: str) -> list[str]:
    return [name for name in names if name in keys][:1]


def _accepted(records: Records, table: Table, repairs: Repairs) -> Records:
    for number, record in records:
        if record.get("answer") in _VERDICTS[1:]:
            repairs.add("cancelled", table.place(number))
        else:
            yield number, record


def _answers_by_text(records: Records, table: Table, repairs: Repairs) -> Records:
    """Gather Prodigy's yes/no questions into one record a text, whose `label` maps each class asked to a bool."""
    texts: dict[tuple[str, ...], tuple[int, dict[str, Any]]] = {}
    for number, record in records:
        label, answer = record.get("label"), record.get("answer")
        if answer not in _VERDICTS[:2]:
            repairs.add("cancelled" if answer == "ignore" else "unannotated", table.place(number))
            continue
        with one_row:
            if not isinstance(label, str):
                raise UserError(f"{table.place(number)} has an answer, but the label {label!r:.60}. Name one class.")
            inputs = {key: value for key, value in record.items() if key[:1] != "_" and key not in ("label", "answer")}
            key = tuple(sorted(f"{name}={value}" for name, value in inputs.items() if isinstance(value, str)))
            answers = texts.setdefault(key, (number, inputs | {"label": {}}))[1]["label"]
            if answers.get(label) == (answer == "reject"):
                repairs.add("disagreed", table.place(number))
            answers[label] = answer == "accept"
    yield from texts.values()


def _label_studio_csv(table: Table) -> Table:
    """Label Studio's CSV has one choice as it is, and several as {"choices": [...]}."""

    def unpacked(cell: Any) -> Any:
        value = decoded(cell)
        return value["choices"] if isinstance(value, dict) and isinstance(value.get("choices"), list) else cell

    def read(columns: list[str]) -> Iterator[Row]:
        for row in table.read(columns):
            yield row._replace(cells={name: unpacked(cell) for name, cell in row.cells.items()})

    return replace(table, read=read)


def _doccano_csv(table: Table, may_split: bool) -> Table:
    """Recognise doccano's CSV by its columns. Early releases call the text `data`, and have no `Comments`."""
    names = {name.lower(): name for name in table.columns}
    if list(names) == ["id", "data", "label"]:
        return replace(table, text_column=names["data"])
    if not names.keys() >= {"id", "text", "label", "comments"}:
        return table
    column = names["label"]

    def read(columns: list[str]) -> Iterator[Row]:
        for row in table.read(columns):
            labels = _BETWEEN_LABELS.split(str(row.cells.get(column)))
            yield row._replace(cells={**row.cells, column: labels}) if may_split and len(labels) > 1 else row

    return replace(table, read=read, layout=DOCCANO)
