"""JSON lines: one object a line."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from hf_reprlearn.errors import UserError

_ADVICE = "JSON lines have one whole {...} object a line; `jq -c '.[]'` makes them from a JSON array."


def read_jsonl(lines: Iterable[tuple[int, str]], source: str) -> Iterator[tuple[int, dict[str, Any]]]:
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
