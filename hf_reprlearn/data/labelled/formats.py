"""Opening a file of any format as a `Table`."""

import importlib
import json
import os
import re
from collections.abc import Collection, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from hf_reprlearn.data.files import display_name, read_blocks, read_lines
from hf_reprlearn.data.jsonl import read_jsonl
from hf_reprlearn.data.labelled.benchmarks import GLUE, OTHERS, is_original_header, recognise
from hf_reprlearn.data.labelled.delimited import quoted_table, unquoted_table, without_quoting
from hf_reprlearn.data.labelled.table import Table, empty, record_table
from hf_reprlearn.errors import UserError

HEAD_LINES = 50
"""The header is looked for among this many lines."""

JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_COLA_ROW = re.compile(r"[\w-]+\t[01]\t[*?]*\t[^\t]+")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def open_table(
    path: str | os.PathLike[str], encoding: str | None, wanted: Collection[str] = (), original: bool = False
) -> Table:
    """`wanted` are columns that the user named. `original` says that the file is a benchmark's, whatever its header."""
    source, suffix = display_name(path), Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in _WORKBOOKS:
        raise UserError(f"{source} is a spreadsheet's own format. Save the sheet as CSV (UTF-8).")
    if suffix in (".parquet", ".pq"):
        try:  # an exported model takes the other readers along, but not pyarrow
            parquet = importlib.import_module(f"{__package__}.parquet")
        except ImportError as error:
            raise UserError(f"{source} is Parquet, which `reprlearn predict` reads. Here, save it as CSV.") from error
        return parquet.parquet_table(path)
    if suffix == ".json" and (document := _json_document(path, encoding)) is not None:
        return record_table(_items(document, source), source, "item")

    rest = read_lines(path, encoding)
    head = list(islice(dropwhile(lambda line: not line[1].strip(), rest), HEAD_LINES))
    if not head:
        raise empty(source)
    first, lines = head[0][1], chain(head, rest)
    if suffix in (".json", ".jsonl", ".ndjson") or JSON_OBJECT.match(first):
        return record_table(read_jsonl(lines, source), source)
    if _COLA_ROW.fullmatch(first):
        return unquoted_table(lines, source, ["source", "label", "mark", "sentence"], GLUE["cola"])
    if Path(path).name.startswith("stsa.fine.") and suffix not in (".csv", ".tsv"):
        return unquoted_table(lines, source, ["label", "sentence"], OTHERS["sst5"], " ")
    if is_original_header(first) or (original and suffix != ".csv"):
        columns = first.split("\t")
        below = without_quoting(islice(lines, 1, None), source, original or recognise(columns) is not None)
        return unquoted_table(below, source, columns)
    return quoted_table(head, rest, source, "," if suffix == ".csv" else "\t", wanted)


def _json_document(path: str | os.PathLike[str], encoding: str | None) -> Any:
    """Parse a file that is one JSON value. Return None for JSON lines, which are often named *.json too."""
    blocks = read_blocks(path, encoding)
    start = "".join(islice(blocks, 2))
    first, _, others = start.lstrip().partition("\n")
    if not first or (JSON_OBJECT.match(first) and first.rstrip().endswith("}") and others.lstrip().startswith("{")):
        return None
    try:
        return json.loads(start + "".join(blocks))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{display_name(path)}, line {error.lineno} is not valid JSON ({error.msg}, column {error.colno}). Write "
            "an array of objects, or one whole object a line."
        ) from error
    except RecursionError as error:
        raise UserError(f"{display_name(path)} is nested too deeply. Write an array of flat objects.") from error


def _items(document: Any, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of an array, of {"0": {...}, "1": {...}} or of {"data": [...]}. Any other object is one example."""
    if isinstance(document, dict) and all(isinstance(value, dict) for value in document.values()):
        document = list(document.values())
    elif isinstance(document, dict) and isinstance(document.get("data"), list):
        document = document["data"]
    for number, item in enumerate(document if isinstance(document, list) else [document]):
        if not isinstance(item, dict):
            raise UserError(
                f'{source}, item {number} is {item!r:.60}. Make it an object such as {{"text": "...", "label": "..."}}.'
            )
        yield number, item
