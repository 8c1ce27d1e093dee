"""JSON objects: one on each line, or all in one array."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name, read_blocks

Records = Iterator[tuple[int, dict[str, Any]]]

JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')

_ADVICE = "JSON lines have one whole {...} object a line; `jq -c '.[]'` makes them from a JSON array."


def read_jsonl(lines: Iterable[tuple[int, str]], source: str) -> Records:
    """Stream (line number, object), passing over empty lines."""
    for number, line in lines:
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
            raise UserError(f"{source}, line {number} is not valid JSON ({reason}). {_ADVICE}") from error
        if not isinstance(record, dict):
            raise UserError(f"{source}, line {number} is not a JSON object. {_ADVICE}")
        yield number, record


def read_json_array(path: str | os.PathLike[str], encoding: str | None) -> Records | None:
    """Parse a *.json file whole, and stream its items. Return None for JSON lines, which are often named so too."""
    if not os.fspath(path).lower().removesuffix(".gz").endswith(".json"):
        return None
    blocks = read_blocks(path, encoding)
    start = "".join(islice(blocks, 2))
    first, _, others = start.lstrip().partition("\n")
    if not first or (JSON_OBJECT.match(first) and first.rstrip().endswith("}") and others.lstrip().startswith("{")):
        return None
    try:
        return _items(json.loads(start + "".join(blocks)), display_name(path))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{display_name(path)}, line {error.lineno} is not valid JSON ({error.msg}, column {error.colno}). Write "
            "an array of objects, or one whole object a line."
        ) from error
    except (RecursionError, ValueError) as error:
        name = display_name(path)
        raise UserError(f"{name} is nested too deeply, or has a vast number. Write flat objects.") from error


def _items(document: Any, source: str) -> Records:
    """The objects of an array, of {"0": {...}, "1": {...}} or of {"data": [...]}. Any other object is one example."""
    if (
        isinstance(document, dict)
        and "data" not in document
        and all(isinstance(value, dict) for value in document.values())
    ):
        document = list(document.values())
    elif isinstance(document, dict) and isinstance(document.get("data"), list):
        document = document["data"]
    for number, item in enumerate(document if isinstance(document, list) else [document]):
        if not isinstance(item, dict):
            raise UserError(
                f'{source}, item {number} is {item!r:.60}. Make it an object such as {{"text": "...", "label": "..."}}.'
            )
        yield number, item
