"""JSON objects: one on each line, or all in one array. Label Studio's tasks are read as their data."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import JSON_SUFFIXES, MAX_RECORD_CHARACTERS, DataFile
from hf_reprlearn.formats.table import Format, Hints, Records, Table, record_table

_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_START = re.compile(r"""\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*[\[{]\s*$""")
_ANNOTATION_KEYS = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_EXAMPLE = '{"text": "...", "label": "..."}'
_ADVICE = "JSON lines have one whole {...} object a line; `jq -c '.[]'` makes them from a JSON array."


def json_records(file: DataFile) -> tuple[Records, str]:
    """Return a file's numbered objects, and whether the numbers count each "line" or each "item" of an array."""
    if file.suffix == ".json" and (items := _read_document(file)) is not None:
        return items, "item"
    return _line_records(file), "line"


def _line_records(file: DataFile) -> Records:
    for number, line in file.lines(keep_damaged=True):
        if line.strip():
            with one_row:
                yield number, _parse_line(file.check(number, line), number, file.name)


def _open(file: DataFile, hints: Hints) -> Table:
    records, unit = json_records(file)
    head = list(islice(records, 1))
    records = chain(head, records)
    if head and is_task(head[0][1]) and not hints.keep_annotations:
        records = ((number, task_data(task)) for number, task in records)
    return record_table(records, file.name, unit)


def is_task(record: Mapping[str, Any]) -> bool:
    """Say whether a record is a Label Studio task: from either export, or written for import."""
    return is_full_task(record) or record.keys() >= {"annotator", "annotation_id"}


def is_full_task(record: Mapping[str, Any]) -> bool:
    """Say whether a record is a Label Studio task with its data under `data`, unlike one of "JSON-MIN"."""
    has_results = record.keys() & {"annotations", "completions", "predictions"}
    return isinstance(record.get("data"), dict) and bool(has_results or record.keys() <= {"id", "data", "meta"})


def task_data(task: dict[str, Any]) -> dict[str, Any]:
    """Return a Label Studio task without its annotations."""
    return task["data"] if is_full_task(task) else {key: task[key] for key in task if key not in _ANNOTATION_KEYS}


def _recognises(file: DataFile, hints: Hints) -> bool:
    return file.suffix in JSON_SUFFIXES or bool(_START.match(file.first_line))


def read_jsonl(lines: Iterable[tuple[int, str]], source: str) -> Records:
    """Stream (line number, object), passing over empty lines."""
    return ((number, _parse_line(line, number, source)) for number, line in lines if line.strip())


def _parse_line(line: str, number: int, source: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        reason = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        raise UserError(f"{source}, line {number} is not valid JSON ({reason}). {_ADVICE}") from error
    if not isinstance(record, dict):
        raise UserError(f"{source}, line {number} is not a JSON object. {_ADVICE}")
    return record


def _read_document(file: DataFile) -> Records | None:
    """Parse a *.json file whole, and stream its items. Return None for JSON lines, which are often named so too."""
    chunks, start = file.chunks(), ""
    while "\n" not in start.strip() and len(start) <= MAX_RECORD_CHARACTERS and (chunk := next(chunks, "")):
        start += chunk
    first, _, others = start.lstrip().partition("\n")
    if not first or (_OBJECT.match(first) and first.rstrip().endswith("}") and others.lstrip().startswith("{")):
        return None
    try:
        return _items(json.loads(file.check(1, "".join(chain([start], chunks)))), file.name)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{file.name}, line {error.lineno} is not valid JSON ({error.msg}, column {error.colno}). Write an array "
            "of objects, or one whole object a line."
        ) from error
    except UserError:
        raise
    except (RecursionError, ValueError) as error:
        raise UserError(f"{file.name} is nested too deeply, or has a vast number. Write flat objects.") from error


def _items(document: Any, source: str) -> Records:
    """Stream the objects of an array, of {"0": {...}, "1": {...}} or of {"data": [...]}. Another object is one row."""
    if (
        isinstance(document, dict)
        and "data" not in document
        and all(isinstance(value, dict) for value in document.values())
    ):
        document = list(document.values())
    elif isinstance(document, dict) and isinstance(document.get("data"), list):
        document = document["data"]
    elif isinstance(document, dict) and document.keys() == {"classes", "annotations"}:  # NER Annotator's
        document = document["annotations"]
    for number, item in enumerate(document if isinstance(document, list) else [document]):
        if isinstance(item, list) and list(map(type, item)) == [str, dict]:  # spaCy's (text, annotations)
            item = {"text": item[0]} | item[1]
        with one_row:
            if not isinstance(item, dict):
                raise UserError(f"{source}, item {number} is {item!r:.60}. Make it an object such as {_EXAMPLE}.")
            yield number, item


FORMAT = Format("json", _open, recognises=_recognises)
