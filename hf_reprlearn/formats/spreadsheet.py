"""Writing CSV that is safe to open in a spreadsheet: no cell is run as a formula."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from hf_reprlearn.formats.files import suffix_of
from hf_reprlearn.formats.formula_guard import guarded
from hf_reprlearn.storage.files import write_text_atomically

CSV_ENCODING = "utf-8-sig"
"""Without the byte-order mark, Excel reads a file in the system's own encoding."""


def csv_lines(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Stream the header and the rows. Text is quoted, so that a semicolon in it starts no cell in any locale."""
    for row in chain([columns], ([record.get(column) for column in columns] for record in records)):
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(map(_cell, row))
        yield line.getvalue()


def write_records(path: str | os.PathLike[str], columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    """Write CSV if the file is named so, and otherwise JSON lines."""
    is_csv = suffix_of(path) == ".csv"
    lines = (f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
    with write_text_atomically(path, CSV_ENCODING if is_csv else "utf-8") as stream:
        stream.writelines(csv_lines(columns, records) if is_csv else lines)


def _cell(value: Any) -> str | float:
    """Format a cell. A list of strings is joined by "|". Text that looks like a formula gets a leading apostrophe."""
    if value is None or isinstance(value, int | float):
        return "" if value is None else value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "|".join(value)
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    return guarded(text.encode(errors="replace").decode())
