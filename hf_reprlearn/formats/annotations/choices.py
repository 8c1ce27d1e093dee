"""Labels for whole texts, in the JSON exports of Label Studio, Prodigy and doccano."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.label_studio import read_export
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.json import is_task
from hf_reprlearn.formats.table import Records, Table, record_table

DOCCANO, LABEL_STUDIO, PRODIGY = TOOLS = "doccano", "Label Studio", "Prodigy"

_VERDICTS = ("accept", "reject", "ignore")  # Prodigy's


def annotated_rows(table: Table, repairs: Repairs, named_columns: Collection[str]) -> Table:
    """Turn a tool's export into a flat table of its annotated texts. Any other table keeps its rows.

    Args:
        table: A table that was opened with `keep_annotations`.
        repairs: Counts the texts that are left out.
        named_columns: The columns that the user named. If `answer` is one, it is not Prodigy's verdict.

    Returns:
        A table whose `layout` names the tool, and whose `label_columns` are those that the annotators filled in.
    """
    if table.format != "json":
        return table
    records, source, unit = table.records(), table.source, table.unit
    number, first = next(records)
    records = chain([(number, first)], records)
    layout, text_column = None, None
    labels = _first_present(first, "accept", "label")
    if first.get("answer") in _VERDICTS and labels and "answer" not in named_columns:
        layout, records = PRODIGY, _accepted(records, table, repairs)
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
