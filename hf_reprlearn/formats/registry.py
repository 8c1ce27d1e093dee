"""Opening a file of any format as a `Table`."""

import importlib
import os
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.label_studio import is_task, read_export, task_data
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.delimited import quoted_table, unquoted_table, without_quoting
from hf_reprlearn.formats.files import (
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    display_name,
    read_lines,
    suffix_of,
)
from hf_reprlearn.formats.json import JSON_OBJECT, Records, read_json_array, read_jsonl
from hf_reprlearn.formats.table import DOCCANO, LABEL_STUDIO, PRODIGY, Table, empty, record_table
from hf_reprlearn.tasks.classification.benchmarks import GLUE, OTHERS, is_original_header, recognise

HEAD_LINES = 50
"""The header is looked for among this many lines."""

_COLA_ROW = re.compile(r"[\w-]+\t[01]\t[*?]*\t[^\t]+")
_VERDICTS = ("accept", "reject", "ignore")  # Prodigy's


def open_table(
    path: str | os.PathLike[str],
    encoding: str | None,
    wanted: Collection[str] = (),
    original: bool = False,
    repairs: Repairs | None = None,
) -> Table:
    """`wanted` are columns that the user named. `original` says that the file is a benchmark's, whatever its header.

    `repairs` are given where the labels are wanted.
    """
    source, suffix = display_name(path), suffix_of(path)
    if suffix in WORKBOOK_SUFFIXES:
        raise UserError(f"{source} is a spreadsheet's own format. Save the sheet as CSV (UTF-8).")
    if suffix in PARQUET_SUFFIXES:
        try:  # an exported model takes the other readers along, but not pyarrow
            parquet = importlib.import_module(f"{__package__}.parquet")
        except ImportError as error:
            raise UserError(f"{source} is Parquet, which `reprlearn predict` reads. Here, save it as CSV.") from error
        return parquet.parquet_table(path)
    if (items := read_json_array(path, encoding)) is not None:
        return _json_table(items, source, "item", repairs, wanted)

    rest = read_lines(path, encoding)
    head = list(islice(dropwhile(lambda line: not line[1].strip(), rest), HEAD_LINES))
    if not head:
        raise empty(source)
    first, lines = head[0][1], chain(head, rest)
    if suffix in JSON_SUFFIXES or JSON_OBJECT.match(first):
        return _json_table(read_jsonl(lines, source), source, "line", repairs, wanted)
    if _COLA_ROW.fullmatch(first):
        return unquoted_table(lines, source, ["source", "label", "mark", "sentence"], GLUE["cola"])
    if Path(path).name.startswith("stsa.fine.") and suffix not in (".csv", ".tsv"):
        return unquoted_table(lines, source, ["label", "sentence"], OTHERS["sst5"], " ")
    if is_original_header(first) or (original and suffix != ".csv"):
        columns = first.split("\t")
        below = without_quoting(islice(lines, 1, None), source, original or recognise(columns) is not None)
        return unquoted_table(below, source, columns)
    return quoted_table(head, rest, source, "," if suffix == ".csv" else "\t", wanted)


def _json_table(records: Records, source: str, unit: str, repairs: Repairs | None, wanted: Collection[str]) -> Table:
    """Label Studio's tasks become flat rows: all of them, or for `repairs` to be counted those with an annotation."""
    head = list(islice(records, 1))
    first, records = head[0][1] if head else {}, chain(head, records)
    labelled_by = [name for name in ("accept", "label") if name in first][:1]
    if repairs is not None and first.get("answer") in _VERDICTS and labelled_by and "answer" not in wanted:
        table = record_table(_accepted(records, source, unit, repairs), source, unit)
        return replace(table, tool=PRODIGY, label_columns=labelled_by)
    if not is_task(first):
        table = record_table(records, source, unit)
        if "Comments" in first or first.keys() >= {"cats", "entities"}:  # doccano's
            return replace(table, tool=DOCCANO, label_columns=[name for name in ("cats", "label") if name in first][:1])
        return table
    if repairs is None:
        return record_table(((number, task_data(task)) for number, task in records), source, unit)
    export = read_export(records, source, unit, repairs)
    if export.span_controls and not export.text_controls and "data" in first:
        raise UserError(f"{source} has spans, which a recipe such as conll2003/bilstm-crf learns, and no choices.")
    table = record_table(iter(export.records), source, unit)
    shown = next(iter(export.text_controls.values()), None)
    return replace(table, tool=LABEL_STUDIO, label_columns=list(export.text_controls), shown_column=shown)


def _accepted(records: Records, source: str, unit: str, repairs: Repairs) -> Records:
    for number, record in records:
        if record.get("answer") in _VERDICTS[1:]:
            repairs.add("cancelled", f"{source}, {unit} {number}")
        else:
            yield number, record
